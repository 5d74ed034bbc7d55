// Pippin's C++ library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#define PIPPIN_EXPORT __attribute__((visibility("default")))

// Inside the library these names stand beside internal ones, so there the namespace is not inline.
#ifdef PIPPIN_INTERNAL
#define PIPPIN_NAMESPACE namespace pippin::v1
#else
#define PIPPIN_NAMESPACE namespace pippin::inline v1
#endif

PIPPIN_NAMESPACE {
  class PIPPIN_EXPORT Error : public std::runtime_error {
   public:
    using std::runtime_error::runtime_error;
  };

  /// The file, the options or the data are wrong.
  class PIPPIN_EXPORT BadInput : public Error {
   public:
    using Error::Error;
  };

  /// They are valid, but Pippin or the target cannot take them.
  class PIPPIN_EXPORT Unsupported : public Error {
   public:
    using Error::Error;
  };

  /// A dense array in row-major order. The items of a sequence are named "name.0", "name.1" and so
  /// on.
  struct Array {
    std::string name;
    /// Such as "f32", "f16", "i64", "u8", "bool" or "string".
    std::string dtype;
    std::vector<int64_t> shape;
    std::vector<std::byte> bytes = {};
    std::vector<std::string> strings = {};  ///< In place of `bytes`, for strings.
    /// RGB bytes [1,3,H,W], to be fitted to an image input's colours and size.
    bool is_picture = false;
  };

  using Arrays = std::vector<Array>;

  /// Hears how far a stage has come, from 0 to 1, on any thread but on one at a time. It may throw
  /// to stop the work.
  using Progress = std::function<void(const std::string& stage, double done)>;

  PIPPIN_EXPORT std::string version();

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
    std::string meaning;      ///< Such as "image", "tokens" or "scores".
    std::string dtype;        ///< As in an Array. Empty for what is not a tensor.
    std::vector<Size> shape;  ///< Empty too if the rank is not known.
  };

  /// How a model compares with its source, as the exit statuses 0, 1 and 4 tell it.
  enum class Agreement { kAgrees, kDiffers, kInconclusive };

  /// What the command of the same name would tell.
  struct Outcome {
    /// False if the model differs, the comparison was inconclusive, or an inspection found what
    /// stops a conversion.
    bool ok;
    std::string text;
    std::string json;
    std::vector<std::string> notices;
    /// Empty if nothing was compared.
    std::optional<Agreement> agreement = {};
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

    /// The extension of `output` tells the format. If it throws, what was there is as it was.
    Outcome convert(const std::string& source, const std::string& output) const;
    Outcome verify(const std::string& source, const std::string& converted) const;
    Outcome inspect(const std::string& model) const;

   private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
  };

  struct LoadOptions {
    std::vector<std::string> outputs = {};  ///< Values to give in place of the model's outputs.
    std::string signature = {};
    std::string engine = {};
    Progress progress = {};
  };

  /// A model in any format that Pippin reads, ready to run. Threads may share one, and take turns.
  class PIPPIN_EXPORT Model {
   public:
    explicit Model(const std::string& path, const LoadOptions& options = {});
    Model(Model&& other) noexcept;
    Model& operator=(Model&& other) noexcept;
    ~Model();

    /// The outputs come in the model's order. A model's state lasts from one call to the next.
    Arrays predict(const Arrays& inputs) const;
    /// Runs another of the model's functions. They share their state.
    Arrays predict(const Arrays& inputs, const std::string& function) const;
    /// For a decoder with state: the likeliest tokens after the prompt, up to and with the first
    /// one in `stop`. An encoder-decoder first runs on `encoder_inputs`.
    std::vector<int64_t> generate(const std::vector<int64_t>& prompt, int64_t max_tokens,
                                  const std::vector<int64_t>& stop = {},
                                  const Arrays& encoder_inputs = {}) const;
    /// Sets the state back to zeros.
    void reset();

   private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
    friend class Conversation;
  };

  /// How tokens are chosen, and how many. Unless `temperature`, `top_k` or `top_p` is set, each is
  /// the likeliest.
  struct GenerateOptions {
    std::optional<int64_t> max_tokens = {};
    /// Unless it is set, the model's own stop tokens.
    std::optional<std::vector<int64_t>> stop = {};
    std::optional<double> temperature = {};
    std::optional<int64_t> top_k = {};
    std::optional<double> top_p = {};
    std::optional<int64_t> seed = {};
    /// Hears each token as it is made, and returns whether to go on.
    std::function<bool(int64_t token)> on_token = {};
  };

  struct Generated {
    enum class Ending { kStopToken, kMaxTokens, kCapacity, kCancelled };
    std::vector<int64_t> tokens;  ///< Up to and with a stop token.
    Ending ending;
  };

  /// Generates from a decoder on a state of its own, so any number may share a model.
  class PIPPIN_EXPORT Conversation {
   public:
    /// An encoder-decoder first runs on `encoder_inputs`. The model must outlive it.
    explicit Conversation(const Model& model, const Arrays& encoder_inputs = {});
    Conversation(Conversation&& other) noexcept;
    Conversation& operator=(Conversation&& other) noexcept;
    ~Conversation();

    /// `prompt` is the whole text so far, of which only what is new is computed.
    Generated generate(const std::vector<int64_t>& prompt, const GenerateOptions& options = {});

   private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
  };

}  // PIPPIN_NAMESPACE
