// For each op that Core AI has, what it takes and how it is written.
#pragma once

#include <span>

#include "formats/coreai/write/emitter.h"
#include "ops/retype.h"

namespace pippin::coreai {

struct Lowering {
  const OpInfo* op;
  /// The element types of its data. Any other is computed in a wider one.
  DTypeSet dtypes;
  Vals (*write)(Emitter& e, const Node& node);
  Legality (*check)(const Node& node);
};

inline constexpr DTypeSet kFloats{DType::kFloat16, DType::kFloat32, DType::kFloat64};
inline constexpr DTypeSet kSigned{DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kUnsigned{DType::kUInt8, DType::kUInt16, DType::kUInt32, DType::kUInt64};
inline constexpr DTypeSet kNumbers = kFloats | kSigned | kUnsigned;
inline constexpr DTypeSet kPlain = kNumbers | DTypeSet{DType::kBool};
/// The narrow types are only stored and converted.
inline constexpr DTypeSet kStored =
    kPlain | DTypeSet{DType::kBFloat16, DType::kFloat8E4M3, DType::kFloat8E5M2, DType::kInt4,
                      DType::kUInt4,    DType::kInt2,       DType::kUInt2};

template <class T>
Legality always_legal(const T& /*op*/, const Node& /*node*/) {
  return {};
}

template <class T, Vals (*kWrite)(Emitter&, const T&, const Node&),
          Legality (*kCheck)(const T&, const Node&) = always_legal<T>>
constexpr Lowering lowering(DTypeSet dtypes) {
  return {&kOpInfo<T>, dtypes, [](Emitter& e, const Node& n) { return kWrite(e, *n.as<T>(), n); },
          [](const Node& n) { return kCheck(*n.as<T>(), n); }};
}

std::span<const Lowering> control_lowerings();
std::span<const Lowering> elementwise_lowerings();
std::span<const Lowering> index_lowerings();
std::span<const Lowering> layer_lowerings();
std::span<const Lowering> norm_lowerings();
std::span<const Lowering> quantize_lowerings();
std::span<const Lowering> shape_lowerings();
std::span<const Lowering> transformer_lowerings();

/// Tells the program of the weights that the graph reads other than as a transposed matrix.
void note_untransposed_weights(const Graph& graph, Program& program);

/// Null for an op that Core AI lacks.
const Lowering* lowering_of(const Op& op);

}  // namespace pippin::coreai
