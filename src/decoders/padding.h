// Takes a size that is known only as a number at run time out of a graph's shapes.
#pragma once

#include "ir/graph.h"

namespace pippin {

/// Builds nodes anew with each axis whose size depends on one symbol padded to what it would be at
/// the symbol's largest. The first positions of such an axis hold what the old graph computes, and
/// the others never reach a result. Refuses a node for which it cannot promise that.
class Padding {
 public:
  /// `actual` is an int64 scalar that holds the symbol's value, which never exceeds `largest`.
  Padding(Dim symbol, Dim largest, Value actual)
      : symbol_(std::move(symbol)), largest_(std::move(largest)), actual_(actual) {}

  bool is_padded(const Dim& size) const;
  bool is_padded(Value old) const;

  /// What stands for the results of an old node without regions, given what stands for its inputs.
  Values rebuild(const Node& old, const Values& inputs) const;

 private:
  Dim padded(const Dim& size) const;
  Dims padded(Dims shape) const;
  Value true_size(const Dim& size) const;
  /// x, with `filling` in the padding along one axis of what it stands for.
  Value masked(Value x, Value old, int64_t axis, double filling) const;
  /// Bools along an axis, true before its padding.
  Value is_real(Value old, int64_t axis) const;

  Value known_sizes(const Node& old) const;
  Value with_padded_axes(const Node& old, const Values& inputs) const;
  Value reshaped(const Node& old, Value x) const;
  Value sliced(const Node& old, Value x) const;
  Value joined(const Node& old, const Values& parts) const;
  Value reduced(const Node& old, Value x) const;
  Value gathered(const Node& old, Value x, Value indices) const;
  Value gathered_by_coordinates(const Node& old, Value x, Value indices) const;
  Values with_padding_hidden(const Node& old, Values inputs) const;

  Dim symbol_;
  Dim largest_;
  Value actual_;
};

}  // namespace pippin
