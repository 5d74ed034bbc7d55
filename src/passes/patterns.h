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

/// The value whose elements x has in another shape, or else x. Null stays null.
inline Value before_reshapes(Value x) {
  while (x && x.producer() != nullptr && x.producer()->op.has(kKeepsOrder) &&
         x.producer()->op.has(kMovesFirstInput))
    x = x.operand(0);
  return x;
}

}  // namespace pippin
