#include "targets/coreai/narrow.h"

#include "base/lists.h"
#include "base/option.h"
#include "formats/coreai/write/write.h"
#include "ops/elementwise.h"
#include "ops/formulas.h"
#include "passes/legalise.h"
#include "runtime/evaluate.h"
#include "targets/narrow.h"

namespace pippin {
namespace {

DType within_32_bits(DType dtype) {
  switch (dtype) {
    case DType::kInt64: return DType::kInt32;
    case DType::kUInt64: return DType::kUInt32;
    case DType::kFloat64: return DType::kFloat32;
    default: return dtype;
  }
}

bool has_64_bits(const Type& type) {
  return type.is_tensor() && within_32_bits(type.dtype()) != type.dtype();
}

Type narrowed_type(const Type& type) {
  return has_64_bits(type) ? type.with_dtype(within_32_bits(type.dtype())) : type;
}

std::string with_way_out(std::string_view reason) {
  return fmt::format("{}; {} keeps 64 bits, for the CPU alone", reason, Option{"cpu-only"});
}

class PortNarrower : public Rewriter {
 public:
  PortNarrower() : Rewriter(folder()) {}

 private:
  Value visit_parameter(size_t /*index*/, Value old) override {
    const Value port = builder().parameter(narrowed_type(old.type()), old.data().name);
    return has_64_bits(old.type()) ? cast(port, old.dtype()) : port;
  }

  Value visit_result(size_t /*index*/, Value value) override {
    const bool is_constant = value.constant() != nullptr;  // Narrowing checks that it fits.
    return has_64_bits(value.type()) && !is_constant ? cast(value, within_32_bits(value.dtype()))
                                                     : value;
  }
};

class TargetToNarrow : public coreai::CoreAiTarget {
 public:
  Legality check(const Node& node) const override {
    if (needs_fp64_input(node))
      return Objection{with_way_out("it needs every digit of an input in f64"),
                       [](const Node&) { return Values(); }};
    const auto* cast = node.as<Cast>();
    const bool will_vanish = cast != nullptr && node.input(0).type().is_tensor() &&
                             within_32_bits(cast->to) == within_32_bits(node.input(0).dtype());
    return will_vanish ? Legality() : CoreAiTarget::check(node);
  }
};

/// The sizes and indices that rewrites add as constants are written in 32 bits anyway.
Obstacles nodes_with_64_bits(const Graph& graph) {
  Obstacles found;
  const auto is_wide = [](Value value) { return has_64_bits(value.type()); };
  for_each_node(graph, [&](const Node& node) {
    const bool is_listed = node.as<Const>() != nullptr && !contains(graph.results, node.output());
    if (!is_listed && std::ranges::any_of(node.outputs(), is_wide))
      found.push_back(Obstacle::at(node, with_way_out("Core AI can compute it only in 64 bits")));
  });
  return found;
}

}  // namespace

void narrow_core_ai_ports(Model& model) {
  bool changes = false;
  for (std::vector<Port>* ports : {&model.signature.inputs, &model.signature.outputs}) {
    for (Port& port : *ports) {
      if (!has_64_bits(port.type)) continue;
      if (port.type.dtype() == DType::kFloat64)
        model.notices.add("port_retyped", "'{}': f64 becomes f32", port.name);
      port.type = narrowed_type(port.type);
      changes = true;
    }
  }
  if (changes) model.graph = PortNarrower().run(model.graph);
}

Obstacles legalise_before_narrowing(Graph& graph) { return legalise(graph, TargetToNarrow()); }

Obstacles narrow_for_core_ai(Model& model) {
  // A rewrite toward Core AI's ops may bring in 64 bits again.
  constexpr int kMostNarrowings = 3;
  for (int round = 0;; ++round) {
    if (Obstacles illegal = legalise_before_narrowing(model.graph); !illegal.empty())
      return illegal;
    Obstacles wide = nodes_with_64_bits(model.graph);
    if (wide.empty() || round == kMostNarrowings) return wide;
    Obstacles too_large = narrow_types(model, {"Core AI", within_32_bits});
    for (Obstacle& obstacle : too_large) obstacle.reason = with_way_out(obstacle.reason);
    if (!too_large.empty()) return too_large;
  }
}

}  // namespace pippin
