// Sample inputs for a model: seeded, or from files.
#pragma once

#include <functional>

#include "data/arrays.h"
#include "ir/model.h"

namespace pippin {

/// The shapes at which to try a model, one list a trial with one shape an input: the smallest, one
/// between and the largest, as far as they differ.
std::vector<std::vector<Shape>> trial_shapes(const std::vector<Port>& inputs);

/// What suits an integer input, judging by how the graph uses it: within the table that it indexes,
/// or the value with which it is compared.
struct IntegerRange {
  int64_t lowest;
  int64_t highest;
};
IntegerRange suitable_range(const Graph& graph, Value input, const std::string& name);

/// The same for the same arguments on any machine. Floats lie in [-1, 1), or [0, 1) if `positive`.
Tensor seeded_tensor(DType dtype, const Shape& shape, IntegerRange range, bool positive,
                     uint64_t seed);

/// One input for each of the model's, at the middle one of its trial shapes.
Arrays seeded_sample(const Model& model, bool positive);

/// Seeded inputs for a step of `count` positions that follow `past` earlier ones.
Arrays seeded_step(const Model& stateful, int64_t past, int64_t count);

}  // namespace pippin
