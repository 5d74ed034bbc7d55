// A graph with all that a model file says around it, and what readers need to make one.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/notice.h"
#include "ir/builder.h"
#include "ir/manifest.h"

namespace pippin {

/// An input or output of a model.
struct Port {
  /// What an app sees. The graph has a tensor in every case.
  enum class Role : uint8_t {
    kArray,
    kGrayImage,  ///< Images are [1, channels, height, width], with the channels in the named order:
    kRgbImage,   ///< uint8, or fp16 for grey.
    kBgrImage,
    kLabel,   ///< [N]: the best of the signature's labels.
    kScores,  ///< [N, labels]: a map from each label to its score.
    /// Kept from one run to the next, and zeros at first. The nth such output is the next value of
    /// the nth such input. These come after the other ports.
    kState,
  };

  std::string name;
  /// The bounds of a symbolic size are the range that the port takes.
  Type type;
  /// Its name in the model from which this one was converted, if any.
  std::string source_name = {};
  std::string description = {};
  /// If not empty, the only shapes that it takes. The first is the default.
  std::vector<Shape> shapes = {};
  Role role = Role::kArray;
  /// The default shape of a port with a range. If empty, the writer chooses one.
  Shape usual_shape = {};
  PortInfo info = {};

  const std::string& name_in_source() const { return source_name.empty() ? name : source_name; }
  bool means(Meaning meaning) const { return info.meaning == meaning; }
  bool is_state() const { return role == Role::kState; }
  bool is_image() const { return Role::kGrayImage <= role && role <= Role::kBgrImage; }
};

struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Tensor labels = {};  ///< A classifier's classes, as strings or int64.
};

struct Metadata {
  std::string author;
  std::string license;
  std::string description;
  std::string version;
  std::map<std::string, std::string> custom;
};

struct NamedValue {
  std::string name;
  Type type;
  Value value;  ///< Null inside a region. It lasts until the graph is tidied or rewritten.
};

struct Model {
  std::string format;  ///< As people read it, such as "ONNX, opset 17".
  Graph graph;         ///< Its parameters and results are the signature's ports, in order.
  Signature signature;
  Metadata metadata;
  std::vector<NamedValue> values;            ///< Every value that the file names.
  std::map<std::string, int64_t> op_counts;  ///< By the file's own names for ops.
  Notices notices;
  /// Its name among the functions or signatures of its file, and the names of them all, the
  /// default first. Both are empty for a file that holds one graph and nothing else.
  std::string function;
  std::vector<std::string> functions;
  Manifest manifest = {};
  /// False for a format that adds and drops axes of size 1.
  bool has_exact_ranks = true;

  /// With a graph of its own, and without `values`.
  Model clone(const Folder* folder) const;
};

/// What the caller of a reader knows of an input.
struct InputSetting {
  Type type;          ///< In place of the declared type.
  Tensor value = {};  ///< If set, the input becomes this constant and leaves the signature.
};

struct ReadOptions {
  const Folder* folder = nullptr;
  /// Asked once for each input, in order. Without it the declared types stand.
  std::function<InputSetting(const Port& declared)> configure = {};
  /// Refuse what the format's own runtime would, even where Pippin could run it.
  bool strict = false;
  /// Which function or signature to read, in a file with several. Empty for the default.
  std::string entry = {};
};

/// Puts a Model together for a reader.
class ModelBuilder {
 public:
  explicit ModelBuilder(const ReadOptions& options) : options_(options), builder_(options.folder) {}

  Builder& builder() { return builder_; }
  /// For the format, metadata, op counts and notices.
  Model& model() { return model_; }

  Value add_input(Port port);
  /// The port's type is set from the value.
  void add_output(Port port, Value value);
  /// Records the file's name for a value.
  void name(Value value, const std::string& name, bool in_region = false);
  Model finish();

 private:
  const ReadOptions& options_;
  Builder builder_;
  Model model_;
  Values results_;
  std::map<std::string, size_t> region_values_;
};

}  // namespace pippin
