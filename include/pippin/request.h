// Every option of the commands, with values in place of text, and typed results.
#pragma once

#include "pippin/pippin.h"

PIPPIN_NAMESPACE {
  enum class Precision { kAuto, kFp16, kFp32 };

  /// A fixed size, or a range.
  struct Size {
    Size(int64_t fixed) : lowest(fixed), highest(fixed) {}  // NOLINT(google-explicit-constructor)
    Size(int64_t lowest, int64_t highest) : lowest(lowest), highest(highest) {}
    int64_t lowest;
    int64_t highest;
  };

  struct Feature {
    std::string name;
    std::string source_name;
    std::string dtype;        ///< As in an Array. Empty for what is not a tensor.
    std::vector<Size> shape;  ///< Empty too if the rank is not known.
  };

  struct Outcome : Result {
    std::vector<Feature> inputs = {};
    std::vector<Feature> outputs = {};
    /// That of the worst output against the source, in dB, if it was measured.
    std::optional<double> snr = {};
    /// The estimated share of the multiply-adds that the Neural Engine can run.
    std::optional<double> neural_engine_share = {};
  };

  /// Options go by the names of the command line's flags, without the dashes in front. A setter
  /// throws BadInput for a value that does not suit its option.
  class PIPPIN_EXPORT Request {
   public:
    Request();
    Request(Request&& other) noexcept;
    Request& operator=(Request&& other) noexcept;
    ~Request();

    /// `key` is the input, output or dimension, for an option that takes one.
    Request& set(const std::string& option, const std::string& text = {},
                 const std::string& key = {});
    Request& set_numbers(const std::string& option, const std::vector<double>& numbers,
                         const std::string& key = {});
    /// For labels and bindings. The array's name is the key.
    Request& set_array(const std::string& option, const Array& array);

    Request& precision(Precision precision);
    /// One shape, or a list of fixed ones.
    Request& shapes(const std::string& input, const std::vector<std::vector<Size>>& shapes);
    /// One size, or a list of fixed ones.
    Request& dim(const std::string& name, const std::vector<Size>& sizes);
    Request& samples(const std::vector<Arrays>& samples);
    Request& progress(const Progress& progress);

    Outcome convert(const std::string& source, const std::string& output) const;
    Outcome verify(const std::string& source, const std::string& converted) const;
    Outcome inspect(const std::string& model) const;

   private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
  };

}  // PIPPIN_NAMESPACE
