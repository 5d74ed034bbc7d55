#include "formats/coreml/program/write/write.h"

#include "base/lists.h"
#include "formats/coreml/container/description.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/container/schema.h"
#include "formats/coreml/program/schema.h"
#include "formats/coreml/program/write/table.h"
#include "ops/quantize.h"

namespace pippin::coreml {
namespace {

constexpr size_t kLongestShapeList = 128;

/// The version from which a quantised node can stay quantised, or else iOS 16.
int spec_that_keeps(const Node& node) {
  if (node.as<Quantize>() == nullptr && !node.op.has(kNeverFolded)) return kIos16;
  for (const int spec : {kIos16, kIos17, kIos18}) {
    if (!ProgramTarget(version_of_spec(spec)).check(node)) return spec;
  }
  return kIos16;
}

std::optional<std::string> objection_to_shape_lists(const Signature& signature, int spec) {
  std::vector<size_t> lengths;
  size_t flexible = 0;
  for (const Port& port : signature.inputs) {
    if (port.shapes.size() > 1) lengths.push_back(port.shapes.size());
    if (!port.type.is_static()) ++flexible;
  }
  if (lengths.empty()) return {};
  if (lengths.size() < flexible) return "lists of shapes and ranges cannot be mixed";
  if (lengths.size() > 1 && spec < kIos18)
    return "before ios18 only one input may have a list of shapes";
  if (!all_equal(lengths, lengths.front()))
    return "lists of shapes are paired by position, and must be equally long";
  if (lengths.front() > kLongestShapeList) return "a list holds at most 128 shapes";
  return {};
}

bool has_state(const Signature& signature) {
  return std::ranges::count(signature.inputs, Port::Role::kState, &Port::role) > 0;
}

void check_ports(const std::vector<Port>& ports, std::string_view role,
                 std::vector<Obstacle>& obstacles) {
  if (ports.empty()) obstacles.push_back({"the model", fmt::format("Core ML needs an {}", role)});
  for (const Port& port : ports) {
    if (!port.type.is_ranked()) continue;
    const std::string label = fmt::format("{} '{}'", role, port.name);
    if (port.type.rank() > 5)
      obstacles.push_back({label, "Core ML passes arrays of at most 5 axes"});
    if (contains(port.type.shape(), 0))
      obstacles.push_back({label, "Core ML cannot pass an empty array"});
  }
}

wire::Writer encode_model(const Module& module, const Version& version, WeightWriter& weights) {
  const bool is_alone = module.functions.size() == 1;
  wire::Writer program;
  program.integer(mil::program::kVersion, 1);
  for (const Model& model : module.functions) {
    program.entry(mil::program::kFunctions, is_alone ? "main" : model.function,
                  Emitter(version.spec, weights).function(model, version.opset));
  }
  const Model& main = module.main();
  wire::Writer file;
  file.integer(proto::model::kSpecificationVersion, version.spec);
  file.message(proto::model::kDescription, is_alone
                                               ? write_description(main.signature, main.metadata)
                                               : write_description(module));
  return file.message(proto::model::kMlProgram, program);
}

}  // namespace

const Version& oldest_good_version(const Model& model) {
  const auto has_list = [](const Port& port) { return port.shapes.size() > 1; };
  const std::vector<Port>& inputs = model.signature.inputs;
  int spec = std::count_if(inputs.begin(), inputs.end(), has_list) > 1 || has_state(model.signature)
                 ? kIos18
                 : kIos16;
  for_each_node(model.graph, [&](const Node& node) {
    if (node.output().type().is_ranked()) spec = std::max(spec, spec_that_keeps(node));
  });
  return version_of_spec(spec);
}

std::vector<Obstacle> check_interface(const Signature& signature, const Version& version) {
  std::vector<Obstacle> obstacles;
  check_ports(signature.inputs, "input", obstacles);
  check_ports(signature.outputs, "output", obstacles);
  if (has_state(signature) && version.spec < kIos18)
    obstacles.push_back({"the model", "state needs a package for ios18 or later"});
  if (const auto reason = objection_to_shape_lists(signature, version.spec)) {
    obstacles.push_back({"the inputs", *reason});
  }
  return obstacles;
}

void write_program(const Module& module, const Version& version, const std::string& folder,
                   const Progress& progress) {
  WeightWriter weights;
  const wire::Writer file = encode_model(module, version, weights);
  write_package(folder, file, weights, progress);
}

int64_t program_size(const Module& module, const Version& version) {
  WeightWriter weights;
  const wire::Writer file = encode_model(module, version, weights);
  return package_size(file, weights);
}

}  // namespace pippin::coreml
