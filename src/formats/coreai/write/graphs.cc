#include "formats/coreai/write/graphs.h"

#include "formats/coreai/write/schedule.h"

namespace pippin::coreai {
namespace {

Ref port_attributes(Program& p, const std::vector<std::string>& names, size_t state_count) {
  Refs ports;
  for (const std::string& name : names) {
    Refs attributes;
    if (ports.size() + state_count >= names.size())
      attributes.push_back(p.named("MutableBuffers.buffer_mutation", {p.text(name)}));
    attributes.push_back(p.named(kNameKey, {p.text(name)}));
    ports.push_back(p.array(attributes));
  }
  return p.array(ports);
}

Ref declaration_of(Program& p, Composite& composite) {
  Refs inputs;
  for (const std::string& name : composite.inputs) inputs.push_back(p.text(name));
  composite.attributes["version"] = p.integer(64, true, 1);
  Refs attributes;
  for (const auto& [name, value] : composite.attributes)
    attributes.push_back(p.named(name, {value}));
  return p.named(composite.name,
                 {p.named("input_names", {p.array(inputs)}),
                  p.named("op_attrs", {p.array(attributes, AttributeCode::kDictionary)}),
                  p.named("output_names", {p.array({p.text("output")})})});
}

}  // namespace

void add_graph(const GraphHeader& header, Code& code, const Vals& results) {
  Program& p = code.program();
  const Ref type = p.attribute(AttributeCode::kType, {p.function(code.arguments(), results)});
  const Ref is_composite = p.integer(1, false, header.declaration != nullptr ? 1 : 0);
  Operation graph{.name = "dataflow.graph_v1",
                  .properties = {{port_attributes(p, header.inputs, header.state_count)},
                                 {header.declaration, /*is_optional=*/true},
                                 {p.integer(1, false, 0)},  // externalize
                                 {type},
                                 {is_composite},  // private
                                 {p.text(header.name)},
                                 {is_composite},  // not to be inlined
                                 {p.array({})},   // parameters
                                 {port_attributes(p, header.outputs, 0)}}};
  Block& body = graph.regions.emplace_back(code.finish("dataflow.output_v1", results));
  drop_unused(body);
  hoist_small_ops(body);
  p.graphs.push_back(std::move(graph));
}

Val invoke(Code& c, Composite composite, const Vals& inputs) {
  Program& p = c.program();
  const Ref declaration = declaration_of(p, composite);
  const auto [entry, is_new] = p.composites.try_emplace({declaration, p.function(inputs, {})});
  Program::Callee& callee = entry->second;
  if (is_new) {
    Code body(p);
    for (const Val input : inputs) body.argument(input->tensor);
    callee = {fmt::format("pippin.{}_{}", composite.name, p.composites.size()),
              composite.body(body, body.arguments())};
    add_graph({callee.name, composite.inputs, {"output"}, 0, declaration}, body, {callee.result});
  }
  const Ref symbol = p.attribute(AttributeCode::kSymbol, {uint64_t{1}, callee.name});
  const Ref bound = p.attribute(AttributeCode::kBoundConstant, {symbol, p.type(TypeCode::kSymbol)});
  return c
      .add({"dataflow.invoke_v1",
            inputs,
            {c.value(callee.result->tensor)},
            {{p.array({})}, {bound}, {p.array({})}}})
      .front();
}

}  // namespace pippin::coreai
