#pragma once

#include "ir/builder.h"

namespace pippin {

/// table[indices], for weights that take few values. The indices are bytes, and the table has 2, 4,
/// 8, 16, 64 or 256 floats. A matrix holds one such table for each equal group of positions along
/// the first axis. Weights stay small, as it is never folded.
struct Palette {
  static constexpr std::string_view kName = "palette";
  static constexpr unsigned kTraits = kNeverFolded;
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value indices, Value table) const;
  Value decompose(Value indices, Value table) const;
  /// How many bits an index into `table` takes.
  static int bits(Value table);
};

}  // namespace pippin
