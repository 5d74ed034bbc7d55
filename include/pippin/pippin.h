// Pippin's C++ library. An option's text is that of the command line's flag of the same name.
// pippin/request.h has every option, and typed forms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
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
  using Settings = std::map<std::string, std::string>;

  /// Hears how far a stage has come, from 0 to 1, on any thread but on one at a time. It may throw
  /// to stop the work.
  using Progress = std::function<void(const std::string& stage, double done)>;

  /// Which part of a model to take, and at which sizes.
  struct Selection {
    Settings shapes = {};
    Settings dims = {};
    Settings bind = {};
    std::vector<std::string> outputs = {};
    std::string signature = {};
  };

  /// Each map goes by a port's name, or by "" for every image input.
  struct Images {
    std::vector<std::string> names = {};
    Settings color = {};
    Settings layout = {};
    Settings scale = {};
    Settings bias = {};
    Settings mean = {};
    Settings std = {};
  };

  /// How a converted model is checked, and on what auto precision is chosen.
  struct Check {
    std::vector<Arrays> samples = {};  ///< By default seeded ones.
    std::optional<double> min_snr = {};
    std::string engine = {};
    std::string report = {};
  };

  struct ConvertOptions {
    std::string target = {};
    std::string precision = "auto";
    std::string weights = {};
    Selection selection = {};
    Settings rename = {};
    std::optional<int64_t> state = {};

    Images images = {};
    std::string labels = {};  ///< A file.
    std::string predicted_name = {};
    std::string detector = {};
    bool regressor = false;
    bool custom_layers = false;
    Settings axes = {};

    std::string pre = {};
    std::string post = {};
    std::string pipeline = {};  ///< The JSON itself, in place of `pre` and `post`.
    std::optional<int64_t> opset = {};
    bool reexport = false;

    std::string author = {};
    std::string license = {};
    std::string description = {};
    std::string model_version = {};

    bool verify = false;
    Check check = {};
    Progress progress = {};
  };

  struct VerifyOptions {
    Check check = {};
    Settings bind = {};
    std::string signature = {};
    Progress progress = {};
  };

  struct InspectOptions {
    std::string target = {};
    std::string precision = "auto";
    Selection selection = {};
    bool values = false;
    bool ir = false;
    bool optimized = false;
    std::string graph = {};
  };

  /// What the command of the same name would tell.
  struct Result {
    /// False if a verification failed, or an inspection found what stops a conversion.
    bool ok;
    std::string text;
    std::string json;
    std::vector<std::string> notices;
  };

  PIPPIN_EXPORT std::string version();

  /// The extension of `output` tells the format. If it throws, what was there is as it was.
  PIPPIN_EXPORT Result convert(const std::string& source, const std::string& output,
                               const ConvertOptions& options = {});
  PIPPIN_EXPORT Result verify(const std::string& source, const std::string& converted,
                              const VerifyOptions& options = {});
  PIPPIN_EXPORT Result inspect(const std::string& model, const InspectOptions& options = {});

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
    /// Sets the state back to zeros.
    void reset();

   private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
  };

}  // PIPPIN_NAMESPACE
