// What the passes that recognise spelled-out ops share.
#pragma once

#include "ir/graph.h"
#include "ops/elementwise.h"

namespace pippin {

inline bool is(Value x, Binary::Kind kind) {
  return x.produced_by<Binary>() != nullptr && x.produced_by<Binary>()->kind == kind;
}

inline bool is(Value x, Unary::Kind kind) {
  return x.produced_by<Unary>() != nullptr && x.produced_by<Unary>()->kind == kind;
}

/// Whether x is about to become the levels of a picture, where one more or less does no harm.
inline bool is_clipped_to_bytes(Value x) {
  const auto* op = x.produced_by<Activation>();
  return op != nullptr && op->kind == Activation::Kind::kClip && op->alpha == 0 && op->beta == 255;
}

/// The value whose elements x has in another shape, or else x. Null stays null.
inline Value before_reshapes(Value x) {
  while (x && x.producer() != nullptr && x.producer()->op.has(kKeepsOrder) &&
         x.producer()->op.has(kMovesFirstInput))
    x = x.operand(0);
  return x;
}

}  // namespace pippin
