#include "formats/onnx/read/read.h"

#include <unordered_map>
#include <unordered_set>

#include "base/hash_map.h"
#include "base/option.h"
#include "formats/onnx/read/table.h"
#include "formats/onnx/read/tensor.h"
#include "ops/opaque.h"
#include "ops/shape.h"

namespace pippin::onnx {
namespace {

using wire::Message;
using Messages = std::vector<Message>;
/// Messages that are parsed one at a time, since there can be very many.
using Payloads = std::vector<Bytes>;
using Opsets = std::map<std::string, int64_t>;

constexpr int kDeepestNesting = 48;
/// A function is read once for each call, and a loop's body once for each unrolled trip.
constexpr int64_t kMostNestedNodes = 1 << 20;

std::string domain_name(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

std::string qualified(const std::string& domain, const std::string& op) {
  return domain_name(domain).empty() ? op : domain + "." + op;
}

Opsets read_opsets(const Messages& imports, Opsets opsets) {
  using namespace operator_set_id_proto;
  for (const Message& import : imports) {
    opsets[domain_name(import.string(kDomain))] = import.integer(kVersion, 1);
  }
  return opsets;
}

/// Every name that a node reads, those in its subgraphs included.
void collect_reads(const Message& node, std::vector<std::string>& names, int depth = 0) {
  refuse_unless(depth < kDeepestNesting, "subgraphs are nested too deeply");
  names = chain(std::move(names), node.strings(node_proto::kInput));
  for (const Message& attribute : node.messages(node_proto::kAttribute)) {
    const Message graph = attribute.message(attribute_proto::kG);
    for (const Message& inner : graph.messages(graph_proto::kNode))
      collect_reads(inner, names, depth + 1);
    for (const Message& output : graph.messages(graph_proto::kOutput)) {
      names.push_back(output.string(value_info_proto::kName));
    }
  }
}

/// The standard demands this order, but edited files often lack it and onnxruntime takes them.
/// The nodes of a cycle come last.
Payloads in_running_order(std::span<const Bytes> nodes) {
  std::unordered_map<std::string, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : Message(nodes[i]).strings(node_proto::kOutput))
      producers.emplace(name, i);
  }
  producers.erase("");
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<size_t> unmet(nodes.size());
  std::set<size_t> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::vector<std::string> names;
    collect_reads(Message(nodes[i]), names);
    for (const std::string& name : names) {
      const auto producer = producers.find(name);
      if (producer == producers.end() || producer->second == i) continue;
      readers[producer->second].push_back(i);
      ++unmet[i];
    }
    if (unmet[i] == 0) ready.insert(i);
  }
  Payloads ordered;
  while (!ready.empty()) {
    const size_t next = ready.extract(ready.begin()).value();
    ordered.push_back(nodes[next]);
    for (const size_t reader : readers[next]) {
      if (--unmet[reader] == 0) ready.insert(reader);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (unmet[i] > 0) ordered.push_back(nodes[i]);
  }
  return ordered;
}

void count_ops(const Message& graph, std::map<std::string, int64_t>& counts, int depth = 0) {
  refuse_unless(depth <= kDeepestNesting, "subgraphs are nested too deeply");
  for (const Bytes payload : graph.payloads(graph_proto::kNode)) {
    const Message node(payload);
    ++counts[qualified(node.string(node_proto::kDomain), node.string(node_proto::kOpType))];
    for (const Message& attribute : node.messages(node_proto::kAttribute)) {
      count_ops(attribute.message(attribute_proto::kG), counts, depth + 1);
    }
  }
}

Port read_port(const Message& info) {
  using namespace value_info_proto;
  return {.name = info.string(kName),
          .type = read_type(info.message(kType)),
          .description = info.string(kDocString)};
}

/// Some exporters write 0 for a size that is free.
Type with_zeros_free(const Type& type) {
  if (!type.is_ranked()) return type;
  Dims shape = type.shape();
  for (Dim& size : shape) size = size == 0 ? Dim::fresh() : size;
  return type.with_shape(shape);
}

/// What all the graphs and functions of a file share.
struct File {
  ModelBuilder model;
  TensorReader tensors;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::map<std::pair<std::string, std::string>, Message> functions = {};  ///< By name and overload.
  int64_t nested_nodes_read = 0;
};

/// The names of one graph or function body.
class Scope : public Surroundings {
 public:
  Scope(File& file, Opsets opsets) : file_(file), opsets_(std::move(opsets)) {}

  /// Returns the inputs that are left at their default values.
  std::vector<std::string> read_main_graph(const Message& graph,
                                           const std::set<std::string>& overridden) {
    declare(graph);
    std::vector<std::string> defaulted;
    for (const Message& input : graph.messages(graph_proto::kInput)) {
      Port port = with_source_name(read_port(input));
      const std::string name = port.name;
      if (values_.contains(name) && !overridden.contains(name)) {
        if (values_[name].constant() != nullptr) defaulted.push_back(name);
      } else {
        if (overridden.contains(name)) port.type = with_zeros_free(port.type);
        values_[name] = file_.model.add_input(std::move(port));
      }
    }
    read_nodes(graph.payloads(graph_proto::kNode));
    for (const Message& output : graph.messages(graph_proto::kOutput)) {
      const Port port = with_source_name(read_port(output));
      file_.model.add_output(port, in_context("an output", [&] { return find(port.name); }));
    }
    return defaulted;
  }

  Builder& builder() override { return file_.model.builder(); }

  Constant read_tensor(const Message& attribute) override {
    using namespace attribute_proto;
    return attribute.has(kSparseTensor) ? file_.tensors.sparse(attribute.message(kSparseTensor))
                                        : file_.tensors.dense(attribute.message(kT));
  }

  Values read_subgraph(const Message& graph, const Values& arguments) override {
    Scope inner = nested(opsets_);
    inner.parent_ = this;
    inner.call_attributes_ = call_attributes_;
    inner.declare(graph);
    Messages inputs = graph.messages(graph_proto::kInput);
    std::erase_if(inputs, [&](const Message& input) {
      return inner.values_.contains(read_port(input).name);
    });
    require(inputs.size() == arguments.size(), "a subgraph with {} inputs is given {}",
            inputs.size(), arguments.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Port port = read_port(inputs[i]);
      // A loop's counter and condition may be declared as vectors of one element.
      const Type& given = arguments[i].type();
      const bool raised =
          given.is_ranked() && given.rank() == 0 && port.type == given.with_shape({1});
      inner.define(port.name, raised ? unsqueeze(arguments[i], {0}) : arguments[i]);
    }
    inner.read_nodes(graph.payloads(graph_proto::kNode));
    Values results;
    for (const Message& output : graph.messages(graph_proto::kOutput)) {
      results.push_back(inner.find(output.string(value_info_proto::kName)));
    }
    return results;
  }

  bool only_cast_to_float(const std::string& name) override {
    if (!read_otherwise_) {
      std::vector<std::string> names = output_names_;
      for (const Bytes payload : nodes_) {
        const Message node(payload);
        const Messages attributes = node.messages(node_proto::kAttribute);
        const bool to_float = node.string(node_proto::kOpType) == "Cast" &&
                              attributes.size() == 1 &&
                              is_float(dtype_from_code(attributes[0].integer(attribute_proto::kI)));
        if (!to_float) collect_reads(node, names);
      }
      read_otherwise_.emplace(names.begin(), names.end());
    }
    return !read_otherwise_->contains(name);
  }

  Notices& notices() override { return file_.model.model().notices; }

 private:
  Port with_source_name(Port port) const {
    const std::string wanted = std::string(kSourceNamePrefix) + port.name;
    for (const auto& [key, value] : file_.metadata) {
      if (key == wanted) port.source_name = value;
    }
    return port;
  }

  Scope nested(Opsets opsets) const {
    refuse_unless(depth_ < kDeepestNesting, "subgraphs and functions are nested too deeply");
    Scope inner(file_, std::move(opsets));
    inner.depth_ = depth_ + 1;
    inner.in_function_ = in_function_;
    return inner;
  }

  /// Reads a graph's weights and the types that it declares.
  void declare(const Message& graph) {
    using namespace graph_proto;
    const auto define_weight = [&](const std::string& name, const auto& read) {
      define(name, builder().constant(in_context(fmt::format("initializer '{}'", name), read)));
    };
    for (const Bytes payload : graph.payloads(kInitializer)) {
      const Message tensor(payload);
      define_weight(tensor.string(tensor_proto::kName),
                    [&] { return file_.tensors.dense(tensor); });
    }
    for (const Message& tensor : graph.messages(kSparseInitializer)) {
      define_weight(tensor.message(sparse_tensor_proto::kValues).string(tensor_proto::kName),
                    [&] { return file_.tensors.sparse(tensor); });
    }
    for (const Message& info : chain(graph.messages(kValueInfo), graph.messages(kOutput))) {
      declared_[info.string(value_info_proto::kName)] = info.bytes(value_info_proto::kType);
    }
    for (const Message& output : graph.messages(kOutput)) {
      output_names_.push_back(output.string(value_info_proto::kName));
    }
  }

  void define(const std::string& name, Value value) {
    values_[name] = value;
    if (!in_function_) file_.model.name(value, name, /*in_region=*/depth_ > 0);
  }

  Value find(const std::string& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
      if (const auto found = scope->values_.find(name); found != scope->values_.end())
        return found->second;
    }
    fail("nothing produces '{}'", name);
  }

  bool has_all_it_reads(const Message& node) const {
    std::vector<std::string> names;
    collect_reads(node, names);
    return std::ranges::all_of(
        names, [&](const std::string& name) { return name.empty() || values_.contains(name); });
  }

  void read_nodes(Payloads nodes) {
    if (depth_ > 0) file_.nested_nodes_read += 1 + std::ssize(nodes);
    refuse_unless(file_.nested_nodes_read <= kMostNestedNodes,
                  "functions and loops unfold into more than {} nodes", kMostNestedNodes);
    const std::shared_ptr<const Source> outer_source = builder().source();
    nodes_ = std::move(nodes);
    auto next = nodes_.begin();
    for (; next != nodes_.end(); ++next) {
      const Message node(*next);
      if (!has_all_it_reads(node)) break;
      read_node(node);
    }
    std::ranges::copy(in_running_order({next, nodes_.end()}), next);
    for (; next != nodes_.end(); ++next) read_node(Message(*next));
    builder().set_source(outer_source);
  }

  /// In a function, an attribute may stand for one of the call's.
  Attributes read_attributes(const Message& node) const {
    Attributes attributes;
    for (Message& attribute : node.messages(node_proto::kAttribute)) {
      const std::string name = attribute.string(attribute_proto::kName);
      const std::string reference = attribute.string(attribute_proto::kRefAttrName);
      if (reference.empty()) {
        attributes[name] = std::move(attribute);
      } else if (const auto given = call_attributes_.find(reference);
                 given != call_attributes_.end()) {
        attributes[name] = given->second;
      }
    }
    return attributes;
  }

  void read_node(const Message& node) {
    using namespace node_proto;
    const std::string domain = domain_name(node.string(kDomain));
    const std::string op = qualified(domain, node.string(kOpType));
    const std::vector<std::string> outputs = node.strings(kOutput);
    std::string name = node.string(kName);
    if (name.empty() && !outputs.empty()) name = outputs.front();
    builder().set_source(std::make_shared<Source>(Source{op, name}));

    Values inputs;
    for (const std::string& input : node.strings(kInput)) {
      try {
        inputs.push_back(input.empty() ? Value() : find(input));
      } catch (const Error& error) {
        throw error.at(fmt::format("{} '{}'", op, name));
      }
    }
    const int64_t opset = opsets_.contains(domain) ? opsets_[domain] : 1;
    const Importer* importer = find_importer(op, opset);
    const auto function = file_.functions.find({op, node.string(kOverload)});

    const auto import_from = [&](const Values& given) {
      OnnxNode own(*this, opset, given, outputs, read_attributes(node));
      Values results = importer->import(own).values;
      own.require_all_read();
      results.resize(outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i)
        refuse_unless(!own.wants(i) || results[i], "its output {} ('{}') is not supported", i,
                      outputs[i]);
      return results;
    };
    const auto import = [&] {
      if (function != file_.functions.end())
        return call(function->second, inputs, read_attributes(node));
      if (importer == nullptr) refuse("{}", why_unknown(op));
      refuse_unless(opset <= newest_opset(domain),
                    "its meaning is known up to opset {}, and the model has opset {}",
                    newest_opset(domain), opset);
      return import_for_each_rank(*this, inputs, import_from);
    };
    const auto stand_in = [&] {
      OnnxNode view(*this, opset, inputs, outputs, read_attributes(node));
      Opaque opaque{domain, node.string(kOpType), std::string(as_text(node.raw())), {}};
      if (importer == nullptr && function == file_.functions.end()) opaque.reason = why_unknown(op);
      for (size_t i = 0; i < outputs.size(); ++i) {
        const Type declared = read_type(Message(declared_[outputs[i]]));
        opaque.results.push_back(declared == Type() ? known_result_type(op, view, i) : declared);
      }
      return opaque;
    };
    const Values results = import_or_opaque(builder(), inputs, import, stand_in);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].empty()) continue;
      require(i < results.size() && results[i], "{} '{}' has too many outputs", op, name);
      require(!values_.contains(outputs[i]), "'{}' is produced twice", outputs[i]);
      define(outputs[i], results[i]);
    }
  }

  Values call(const Message& function, const Values& arguments, Attributes attributes) {
    using namespace function_proto;
    Scope inner = nested(read_opsets(function.messages(kOpsetImport), opsets_));
    inner.in_function_ = true;
    for (const Message& fallback : function.messages(kAttributeProto)) {
      attributes.emplace(fallback.string(attribute_proto::kName), fallback);
    }
    inner.call_attributes_ = std::move(attributes);
    const std::vector<std::string> parameters = function.strings(kInput);
    require(arguments.size() <= parameters.size(), "the function takes {} inputs",
            parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      inner.values_[parameters[i]] = i < arguments.size() ? arguments[i] : Value();
    }
    inner.output_names_ = function.strings(kOutput);
    inner.read_nodes(function.payloads(kNode));
    Values results;
    for (const std::string& name : inner.output_names_) results.push_back(inner.find(name));
    return results;
  }

  File& file_;
  Opsets opsets_;
  const Scope* parent_ = nullptr;
  int depth_ = 0;
  bool in_function_ = false;
  Attributes call_attributes_;
  Payloads nodes_;
  std::vector<std::string> output_names_;
  HashMap<std::string, Value> values_;
  std::unordered_map<std::string, Bytes> declared_;
  std::optional<std::unordered_set<std::string>> read_otherwise_;
};

Metadata read_metadata(const Message& model) {
  using namespace model_proto;
  Metadata metadata{.description = model.string(kDocString)};
  if (const int64_t version = model.integer(kModelVersion))
    metadata.version = std::to_string(version);
  for (const auto& [key, value] : model.string_map(kMetadataProps)) {
    if (key == "model_author" || key == "author") {
      metadata.author = value;
    } else if (key == "model_license" || key == "license") {
      metadata.license = value;
    } else if (!key.starts_with(kSourceNamePrefix)) {
      metadata.custom[key] = value;
    }
  }
  return metadata;
}

}  // namespace

Model read(const FileRef& file, const ReadOptions& options,
           const std::set<std::string>& overridden) {
  using namespace model_proto;
  const Message proto(file->bytes());
  require(proto.has(kGraph), "the ONNX model has no graph");
  const Message graph = proto.message(kGraph);
  require(graph.has(graph_proto::kOutput), "the ONNX model has no outputs");
  require(options.entry.empty(), "an ONNX model has no signatures to choose from");
  // Opsets came with version 3 of the format. They follow the graph, so a cut file can lack them.
  require(proto.has(kOpsetImport) || proto.integer(kIrVersion) < 3,
          "the ONNX model names no opset; it may be cut short");
  Opsets opsets = read_opsets(proto.messages(kOpsetImport), {{"", 1}});

  File shared{ModelBuilder(options), TensorReader(file), proto.string_map(kMetadataProps)};
  for (const Message& function : proto.messages(kFunctions)) {
    using namespace function_proto;
    const std::string name = qualified(function.string(kDomain), function.string(kName));
    shared.functions[{name, function.string(kOverload)}] = function;
  }
  const std::vector<std::string> defaulted =
      Scope(shared, opsets).read_main_graph(graph, overridden);

  Model& model = shared.model.model();
  model.format = fmt::format("ONNX, opset {}", opsets[""]);
  model.metadata = read_metadata(proto);
  // Before version 4 of the format, every weight had to be listed as an input too.
  if (!defaulted.empty() && proto.integer(kIrVersion) >= 4) {
    const std::string others =
        defaulted.size() > 1 ? fmt::format(", as do {} more", defaulted.size() - 1) : "";
    model.notices.add(
        "default_input",
        "input '{}' has a default value and becomes a constant{}; {} keeps it as an input, and {} "
        "sets another value",
        defaulted.front(), others, Option{"shape"}, Option{"bind"});
  }
  count_ops(graph, model.op_counts);
  // Parsing touched pages all over the file, and the system maps their neighbours too.
  file->release(file->bytes());
  return shared.model.finish();
}

}  // namespace pippin::onnx
