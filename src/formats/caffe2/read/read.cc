#include "formats/caffe2/read/read.h"

#include <filesystem>

#include "base/model_parts.h"
#include "formats/caffe2/read/operator.h"
#include "ops/control.h"
#include "ops/opaque.h"
#include "ops/shape.h"

namespace pippin::caffe2 {
namespace {

using wire::Message;
using Strings = std::vector<std::string>;
using Blobs = std::map<std::string, Value>;

constexpr int kDeepestSubnet = 32;

/// Style transfer nets for phones begin and end with these, which turn pixels into floats and back.
constexpr std::string_view kStylizerEntry = "PackedInt8BGRANHWCToNCHWCStylizerPreprocess";
constexpr std::string_view kStylizerExit = "BRGNCHWCToPackedInt8BGRAStylizerDeprocess";

const Importer* find_importer(std::string_view type) {
  static const Importers table = [] {
    Importers all = elementwise_importers();
    all.merge(layer_importers());
    all.merge(shape_importers());
    return all;
  }();
  const auto found = table.find(type);
  return found != table.end() ? &found->second : nullptr;
}

struct Net {
  FileRef file;
  std::vector<Message> operators;

  /// The net in an operator's argument, which is empty if there is none.
  Net subnet(const Message& op, std::string_view role) const {
    for (const Message& given : op.messages(operator_def::kArg)) {
      if (given.string(argument::kName) == role)
        return {file, given.message(argument::kN).messages(net_def::kOp)};
    }
    return {file, {}};
  }
};

std::string type_of(const Message& op) { return op.string(operator_def::kType); }

/// Which blobs a net writes, and which it reads before it has written them, each in order.
struct Usage {
  explicit Usage(const Net& net) { add(net, 0); }

  void add(const Net& net, int depth) {
    refuse_unless(depth < kDeepestSubnet, "subnets are nested too deeply");
    for (const Message& op : net.operators) {
      for (const std::string& name : op.strings(operator_def::kInput)) {
        if (!written.contains(name) && !contains(needed, name)) needed.push_back(name);
      }
      if (type_of(op) == "If" || type_of(op) == "While") {
        for (const auto* role : {"then_net", "else_net", "cond_net", "loop_net"})
          add(net.subnet(op, role), depth + 1);
        continue;
      }
      for (const std::string& name : op.strings(operator_def::kOutput)) written.insert(name);
    }
  }

  std::set<std::string> written;
  Strings needed;
};

/// Blobs by name, which operators overwrite as they run.
class Workspace {
 public:
  explicit Workspace(ModelBuilder& model) : model_(&model) {}

  void run_init(const Net& net) {
    in_init_ = true;
    run(net);
    in_init_ = false;
  }

  void run(const Net& net) {
    for (const Message& op : net.operators) {
      const Strings outputs = op.strings(operator_def::kOutput);
      std::string name = op.string(operator_def::kName);
      if (name.empty() && !outputs.empty()) name = outputs.front();
      builder().set_source(std::make_shared<Source>(Source{type_of(op), name}));
      if (type_of(op) == "If") {
        run_if(net, op);
      } else if (type_of(op) == "While") {
        run_while(net, op);
      } else {
        run_operator(net, op, outputs);
      }
    }
  }

  bool has(const std::string& name) const { return blobs_.contains(name); }

  Value get(const std::string& name) const {
    require(has(name), "nothing produces '{}'", name);
    return blobs_.at(name);
  }

  void set(const std::string& name, Value value) {
    blobs_[name] = value;
    model_->name(value, name, in_region_);
  }

 private:
  Builder& builder() const { return model_->builder(); }

  Values get_all(const Strings& names) const {
    Values values;
    for (const std::string& name : names) values.push_back(get(name));
    return values;
  }

  void set_all(const Strings& names, const Values& values) {
    for (size_t i = 0; i < names.size(); ++i) set(names[i], values[i]);
  }

  Workspace nested() const {
    Workspace inner = *this;
    inner.in_region_ = true;
    return inner;
  }

  void run_operator(const Net& net, const Message& definition, const Strings& outputs) {
    const std::string type = type_of(definition);
    const Values inputs =
        in_context(type, [&] { return get_all(definition.strings(operator_def::kInput)); });
    const Importer* importer = find_importer(type);
    const std::string unknown = importer == nullptr ? "the operator is not known" : "";
    const auto import = [&] {
      refuse_unless(importer != nullptr, "{}", unknown);
      Operator op(builder(), net.file, definition, inputs);
      Values results = (*importer)(op);
      op.require_all_read();
      const Node* made = results.front().producer();
      refuse_unless(!in_init_ || made == nullptr || !made->op.has(kImpure),
                    "the init net draws these weights at random");
      return results;
    };
    const auto stand_in = [&] {
      return Opaque{"caffe2", type, std::string(as_text(definition.raw())), Types(outputs.size()),
                    unknown};
    };
    Values results = import_or_opaque(builder(), inputs, import, stand_in);
    while (results.size() < outputs.size()) {
      results.push_back(
          builder().add(Opaque{"caffe2",
                               type,
                               {},
                               {Type()},
                               fmt::format("output {} is not supported", results.size())}));
    }
    set_all(outputs, results);
  }

  static std::string condition_of(const Message& op) {
    const Strings inputs = op.strings(operator_def::kInput);
    require(!inputs.empty(), "{} has no condition", type_of(op));
    return inputs.front();
  }

  void run_if(const Net& net, const Message& op) {
    const Net sides[] = {net.subnet(op, "then_net"), net.subnet(op, "else_net")};
    const Usage first(sides[0]);
    const Usage second(sides[1]);
    std::set<std::string> written = first.written;
    written.insert(second.written.begin(), second.written.end());
    Strings results;
    for (const std::string& name : written) {
      if (has(name) || (first.written.contains(name) && second.written.contains(name)))
        results.push_back(name);
    }
    if (results.empty()) return;
    const auto side = [&](const Net& subnet) {
      Workspace inner = nested();
      inner.run(subnet);
      return inner.get_all(results);
    };
    const Value condition = reshape(get(condition_of(op)), {});
    set_all(results,
            branch(
                condition, [&] { return side(sides[0]); }, [&] { return side(sides[1]); }));
  }

  /// The variables are the blobs that the loop overwrites.
  void run_while(const Net& net, const Message& op) {
    const Net test = net.subnet(op, "cond_net");
    const Net trip{net.file, chain(net.subnet(op, "loop_net").operators, test.operators)};
    const std::string condition = condition_of(op);
    run(test);
    Strings variables{condition};
    for (const std::string& name : Usage(trip).written) {
      if (has(name) && name != condition) variables.push_back(name);
    }
    const auto body = [&](const Values& values) {
      Workspace inner = nested();
      inner.set_all(variables, values);
      inner.run(trip);
      return inner.get_all(variables);
    };
    set_all(variables, while_loop(
                           get_all(variables),
                           [](const Values& values) { return reshape(values[0], {}); }, body));
  }

  ModelBuilder* model_;
  Blobs blobs_;
  bool in_init_ = false;
  bool in_region_ = false;
};

/// What a predict net says of itself.
struct Description {
  explicit Description(const Message& net) {
    for (const Message& given : net.messages(net_def::kArg)) {
      const std::string name = given.string(argument::kName);
      if (name == kInputTypes) {
        lists_types = true;
        for (const Message& tensor : given.messages(argument::kTensors)) add_type(tensor);
      } else if (name.starts_with(kSourceNamePrefix)) {
        source_names[name.substr(kSourceNamePrefix.size())] = given.string(argument::kS);
      } else if (given.has(argument::kS)) {
        note(name) = given.string(argument::kS);
      }
    }
  }

  void add_type(const Message& tensor) {
    Dims shape;
    for (const int64_t size : tensor.integers(tensor_proto::kDims))
      shape.push_back(size < 0 ? Dim::fresh(1) : size);
    types[tensor.string(tensor_proto::kName)] =
        Type(dtype_from_code(tensor.integer(tensor_proto::kDataType, 1)), shape);
  }

  std::string& note(const std::string& key) {
    if (key == "author") return metadata.author;
    if (key == "license") return metadata.license;
    if (key == "description") return metadata.description;
    return key == "version" ? metadata.version : metadata.custom[key];
  }

  Port port(const std::string& name) {
    return {name, types.contains(name) ? types[name] : Type::unranked(DType::kFloat32),
            source_names[name]};
  }

  bool lists_types = false;
  std::map<std::string, Type> types;
  std::map<std::string, std::string> source_names;
  Metadata metadata;
};

/// Exporters give each input a single zero in the init net, so that the blob exists.
bool is_placeholder(Value blob) { return blob.type().is_tensor() && blob.scalar() == 0.0; }

Strings input_names(const Strings& listed, const Net& net, const Description& description,
                    const Workspace& weights) {
  const Strings needed = Usage(net).needed;
  Strings inputs;
  for (const std::string& name : chain(listed, needed)) {
    const bool matters = contains(needed, name) || description.types.contains(name);
    if (matters && !weights.has(name) && !contains(inputs, name)) inputs.push_back(name);
  }
  if (!inputs.empty() || description.lists_types) return inputs;
  for (const std::string& name : listed.empty() ? needed : listed) {
    if (!weights.has(name) || !is_placeholder(weights.get(name))) break;
    inputs.push_back(name);
  }
  return inputs;
}

/// Takes the stylizer's operators off the net's ends. The first adds noise that no other runtime
/// could repeat.
void strip_stylizer(Net& net, Strings& inputs, Strings& outputs, Description& description,
                    Model& model) {
  std::vector<Message>& ops = net.operators;
  if (ops.size() < 2 || type_of(ops.front()) != kStylizerEntry ||
      type_of(ops.back()) != kStylizerExit)
    return;
  inputs = sublist(ops.front().strings(operator_def::kOutput), 0, 1);
  outputs = sublist(ops.back().strings(operator_def::kInput), 0, 1);
  description.types[inputs[0]] =
      Type(DType::kFloat32, {Dim::symbol("batch"), 3, Dim::symbol("height"), Dim::symbol("width")});
  model.notices.add("ops_left_out",
                    "the stylizer's two operators are left out: the model takes and gives BGR "
                    "floats, less the blob '{}' of means",
                    ops.back().strings(operator_def::kInput).back());
  ops = sublist(ops, 1, std::ssize(ops) - 1);
}

}  // namespace

bool is_model(const std::string& folder) {
  return std::filesystem::exists(std::filesystem::path(folder) / kPredictFile);
}

Model read(const std::string& folder, const ReadOptions& options) {
  require(options.entry.empty(), "a Caffe2 model has no signatures to choose from");
  const std::string predict_path = std::filesystem::path(folder) / kPredictFile;
  const FileRef init_file = MappedFile::open(part_path(predict_path, std::string(kInitFile)));
  const FileRef predict_file = MappedFile::open(predict_path);
  const Message predict = in_context(kPredictFile, [&] { return Message(predict_file->bytes()); });
  Net net{predict_file, predict.messages(net_def::kOp)};
  Description description(predict);

  ModelBuilder model(options);
  model.model().format = "Caffe2";
  model.model().metadata = description.metadata;
  for (const Message& op : net.operators) ++model.model().op_counts[type_of(op)];
  Workspace workspace(model);
  in_context(kInitFile, [&] {
    workspace.run_init({init_file, Message(init_file->bytes()).messages(net_def::kOp)});
  });

  Strings inputs = predict.strings(net_def::kExternalInput);
  Strings outputs = predict.strings(net_def::kExternalOutput);
  strip_stylizer(net, inputs, outputs, description, model.model());
  if (outputs.empty() && !net.operators.empty())
    outputs = sublist(net.operators.back().strings(operator_def::kOutput), 0, 1);
  require(!outputs.empty(), "{} has no outputs", kPredictFile);
  for (const std::string& name : input_names(inputs, net, description, workspace))
    workspace.set(name, model.add_input(description.port(name)));
  workspace.run(net);
  for (const std::string& name : outputs)
    model.add_output(description.port(name), workspace.get(name));
  return model.finish();
}

}  // namespace pippin::caffe2
