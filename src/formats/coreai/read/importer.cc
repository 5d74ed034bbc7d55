#include "formats/coreai/read/importer.h"

#include <utility>

#include "base/lists.h"
#include "formats/coreai/read/operation.h"
#include "ops/control.h"
#include "ops/opaque.h"
#include "ops/shape.h"

namespace pippin::coreai {
namespace {

constexpr int kDeepestCall = 64;
/// Calls and loops can multiply a small file's ops without end.
constexpr int64_t kMostOpsPerValue = 256;

std::vector<std::string> port_names(const Bytecode& code, uint64_t attribute, const char* stem) {
  std::vector<std::string> names;
  Cursor ports = code.attribute(attribute, AttributeCode::kArray);
  for (uint64_t left = ports.count(); left > 0; --left) {
    std::string name = fmt::format("{}_{}", stem, names.size());
    Cursor notes = code.attribute(ports.varint(), AttributeCode::kArray);
    for (uint64_t notes_left = notes.count(); notes_left > 0; --notes_left) {
      Cursor note = code.attribute(notes.varint(), AttributeCode::kNamed);
      if (code.string(note.varint()) == kNameKey && note.count() == 1)
        name = code.text(note.varint());
    }
    names.push_back(name);
  }
  return names;
}

Function function_of(const Bytecode& code, const StoredOp& graph) {
  require(graph.regions.size() == 1, "a graph has {} regions", graph.regions.size());
  enum {
    kInputs,
    kDeclaration,
    kExternalize,
    kType,
    kIsPrivate,
    kName,
    kNoInline,
    kParameters,
    kOutputs,
    kCount
  };
  Cursor cursor(graph.properties);
  std::array<uint64_t, kCount> properties{};
  for (uint64_t& property : properties) property = cursor.varint();
  return {std::string(code.text(properties[kName])), code.integer(properties[kIsPrivate]) != 0,
          port_names(code, properties[kInputs], "input"),
          port_names(code, properties[kOutputs], "output"), &graph.regions.front()};
}

/// "add" for "primitive.add_v1". A version that Pippin does not know stays in the name.
std::string_view plain_name(std::string_view name) {
  constexpr std::array<std::string_view, 6> kSecondVersions{
      "reshape", "get_shape", "tile", "quantize", "dequantize", "blockwise_shift_scale"};
  constexpr std::string_view kPrefix = "primitive.";
  if (name.starts_with(kPrefix)) name.remove_prefix(kPrefix.size());
  const std::string_view stem = name.substr(0, name.rfind("_v"));
  if (name.substr(stem.size()) == (contains(kSecondVersions, stem) ? "_v2" : "_v1")) return stem;
  return name == stem ? "unversioned op" : name;
}

const Importers& importers() {
  static const Importers table = [] {
    Importers all;
    add_arithmetic_importers(all);
    add_layer_importers(all);
    add_shape_importers(all);
    return all;
  }();
  return table;
}

Type declared_type(const StoredType& type) {
  Dims shape;
  for (const int64_t size : type.shape) shape.push_back(size == kUnknownSize ? Dim::fresh() : size);
  return {type.element.dtype, shape};
}

void require_tensors(const Values& values) {
  refuse_unless(!contains(values, Value()), "state inside a branch or a loop is not supported");
}

}  // namespace

std::vector<Function> functions_of(const Bytecode& code) {
  std::vector<Function> functions;
  for (const StoredOp& op : code.asset().regions.front().ops) {
    refuse_unless(op.name == "dataflow.graph_v1", "the asset holds a {}, which is not supported",
                  op.name);
    functions.push_back(function_of(code, op));
  }
  return functions;
}

Importer::Importer(const Bytecode& code, const std::vector<Function>& functions,
                   ModelBuilder& model)
    : code_(code),
      functions_(functions),
      model_(model),
      values_(code.value_count()),
      ops_left_(kMostOpsPerValue * (std::ssize(values_) + 1)) {}

Values Importer::run(const StoredRegion& region, const Values& arguments) {
  require(region.arguments.size() == arguments.size(), "a region takes {} values, and is given {}",
          region.arguments.size(), arguments.size());
  require(!region.ops.empty() && region.ops.back().results.empty(), "a region has no end");
  require(depth_ < kDeepestCall, "calls are nested more than {} deep", kDeepestCall);
  ++depth_;
  for (size_t i = 0; i < arguments.size(); ++i) values_[region.arguments[i]] = arguments[i];
  Values inputs;
  for (const StoredOp& op : region.ops) {
    require(--ops_left_ >= 0, "calls and loops repeat the program's ops too often");
    inputs.clear();
    for (const ValueId operand : op.operands) inputs.push_back(values_[operand]);
    if (&op == &region.ops.back()) break;
    const Values results = import(op, inputs);
    require(results.size() == op.results.size(), "a {} declares {} results, and has {}", op.name,
            op.results.size(), results.size());
    for (size_t i = 0; i < results.size(); ++i) values_[op.results[i]] = results[i];
  }
  --depth_;
  return inputs;
}

Value Importer::state(Value handle) const {
  const auto written = states_.find(handle);
  return written == states_.end() ? handle : written->second;
}

Values Importer::import(const StoredOp& op, const Values& inputs) {
  const std::string_view name = plain_name(op.name);
  if (name == "dataflow.invoke") return call(op, inputs);
  if (name == "dataflow.create_token") return {Value()};
  if (name == "dataflow.read_handle" || name == "dataflow.write_handle")
    return access_state(op, inputs);

  Builder& b = model_.builder();
  const std::string label = op.results.empty() ? "" : fmt::format("%{}", op.results.front());
  b.set_source(std::make_shared<Source>(Source{std::string(name), label}));
  const auto stand_in = [&] {
    Opaque opaque{std::string(kDialect), std::string(name)};
    for (const ValueId id : op.results) opaque.results.push_back(declared_type(code_.type_of(id)));
    return opaque;
  };
  require(!op.results.empty(), "a {} has no result", name);
  const int depth = depth_;
  const bool was_conditional = is_conditional_;
  Values results = import_or_opaque(
      b, inputs, [&] { return import_plain(op, inputs); }, stand_in);
  depth_ = depth;  // A refusal may have come from deep inside.
  is_conditional_ = was_conditional;
  return results;
}

Values Importer::import_plain(const StoredOp& op, const Values& inputs) {
  const std::string_view name = plain_name(op.name);
  if (name == "controlflow.if") return import_if(op, inputs);
  if (name == "controlflow.while") return import_while(op, inputs);
  const auto row = importers().find(name);
  refuse_unless(row != importers().end(), "the op is not supported");
  Values results = row->second(OpView(code_, op, model_.builder(), inputs));
  for (size_t i = 0; i < std::min(results.size(), op.results.size()); ++i)
    check_result(op.results[i], results[i]);
  return results;
}

/// Apple's loader trusts what the file declares, and a device may lay its memory out by it.
void Importer::check_result(ValueId id, Value value) const {
  const StoredType declared = code_.type_of(id);
  const auto fits = [](int64_t size, const Dim& real) {
    return size == kUnknownSize || may_equal(size, real);
  };
  require(
      declared.code != TypeCode::kToken && declared.element.dtype == value.dtype() &&
          (!value.type().is_ranked() || std::ranges::equal(declared.shape, value.shape(), fits)),
      "its result is declared as {}, but is {}", declared_type(declared), value.type());
}

Values Importer::run_conditionally(const StoredRegion& region, const Values& arguments) {
  const auto source = model_.builder().source();
  const bool was_conditional = std::exchange(is_conditional_, true);
  Values results = run(region, arguments);
  is_conditional_ = was_conditional;
  model_.builder().set_source(source);
  require_tensors(results);
  return results;
}

Values Importer::import_if(const StoredOp& op, const Values& inputs) {
  require(op.regions.size() == 2 && inputs.size() == 1 && inputs[0],
          "expects a condition and two branches");
  return branch(
      reshape(inputs[0], {}), [&] { return run_conditionally(op.regions[0], {}); },
      [&] { return run_conditionally(op.regions[1], {}); });
}

/// The first region gives the condition, and then the values for the second region or the results.
Values Importer::import_while(const StoredOp& op, const Values& inputs) {
  require(op.regions.size() == 2 && !inputs.empty(), "expects variables and two regions");
  require_tensors(inputs);
  const auto decide = [&](const Values& variables) {
    Values decided = run_conditionally(op.regions[0], variables);
    require(!decided.empty(), "its first region gives no condition");
    return decided;
  };
  const Values last = while_loop(
      inputs, [&](const Values& variables) { return reshape(decide(variables)[0], {}); },
      [&](const Values& variables) {
        return run_conditionally(op.regions[1], sublist(decide(variables), 1));
      });
  return sublist(decide(last), 1);
}

Values Importer::call(const StoredOp& op, const Values& inputs) {
  Cursor properties(op.properties);
  properties.varint();
  const uint64_t bound =
      code_.attribute(properties.varint(), AttributeCode::kBoundConstant).varint();
  Cursor symbol = code_.attribute(bound, AttributeCode::kSymbol);
  refuse_unless(symbol.count() == 1, "a call to a nested symbol is not supported");
  const std::string_view name = code_.string(symbol.varint());
  const auto callee = std::ranges::find(functions_, name, &Function::name);
  require(callee != functions_.end(), "it calls '{}', which it does not hold", name);
  return run(*callee->body, inputs);
}

Values Importer::access_state(const StoredOp& op, const Values& inputs) {
  const bool writes = plain_name(op.name) == "dataflow.write_handle";
  require(inputs.size() == (writes ? 3 : 2) && inputs[0] &&
              code_.type_of(op.operands[0]).code == TypeCode::kHandle,
          "a {} has the wrong operands", op.name);
  if (!writes) return {state(inputs[0]), Value()};
  refuse_unless(!is_conditional_, "state inside a branch or a loop is not supported");
  require(inputs[1] && inputs[1].dtype() == inputs[0].dtype(), "a state {} is given another type",
          inputs[0].type());
  states_[inputs[0]] = inputs[1];
  return {Value()};
}

}  // namespace pippin::coreai
