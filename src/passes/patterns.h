// What the passes that recognise spelled-out ops share.
#pragma once

#include "ops/elementwise.h"

namespace pippin {

inline bool is(Value x, Binary::Kind kind) {
  return x.produced_by<Binary>() != nullptr && x.produced_by<Binary>()->kind == kind;
}

inline bool is(Value x, Unary::Kind kind) {
  return x.produced_by<Unary>() != nullptr && x.produced_by<Unary>()->kind == kind;
}

}  // namespace pippin
