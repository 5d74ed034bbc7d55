// The one table that says whether an ML Program can hold a node, and how to write it.
#pragma once

#include "formats/coreml/container/versions.h"
#include "formats/coreml/program/write/emitter.h"
#include "ir/target.h"

namespace pippin::coreml {

/// What an op takes as its first input.
enum class Takes : uint8_t { kFloats, kNumbers, kAnything };

struct Lowering {
  const OpInfo* op;
  Takes takes;
  /// Asked only of nodes whose ranks and element types are in order. May be null.
  Legality (*check)(const Node& node, int spec);
  void (*write)(Emitter& out, const Node& node);
};

using Lowerings = std::vector<Lowering>;

template <class T, void (*kWrite)(Emitter&, const T&, const Node&)>
Lowering lowering(Takes takes) {
  const auto write = [](Emitter& out, const Node& node) { kWrite(out, *node.as<T>(), node); };
  return {&kOpInfo<T>, takes, nullptr, write};
}

template <class T, Legality (*kCheck)(const T&, const Node&, int),
          void (*kWrite)(Emitter&, const T&, const Node&)>
Lowering lowering(Takes takes) {
  Lowering row = lowering<T, kWrite>(takes);
  row.check = [](const Node& node, int spec) { return kCheck(*node.as<T>(), node, spec); };
  return row;
}

/// Null for an op that has no row.
const Lowering* lowering_of(const Op& op);

Lowerings elementwise_lowerings();
Lowerings shape_lowerings();
Lowerings index_lowerings();
Lowerings layer_lowerings();
Lowerings image_lowerings();
Lowerings quantize_lowerings();

/// Legal if `holds`. The remedy is by default the op's decomposition.
inline Legality needs(bool holds, const char* reason, Rule remedy = {}) {
  return holds ? Legality() : Objection{reason, std::move(remedy)};
}

/// Whether the node's inputs from `first` on are all weights, or left out.
bool has_fixed_inputs(const Node& node, size_t first);

}  // namespace pippin::coreml
