// The shapes at which to try a model, how often, and the user's own samples.
#pragma once

#include "data/arrays.h"
#include "ir/model.h"

namespace pippin {

/// One shape for each input.
using InputShapes = std::vector<Shape>;

/// A typical set of shapes, then the smallest and the largest, as far as they differ. The typical
/// one is small, so that a wide range costs no more than a narrow one.
std::vector<InputShapes> trial_shapes(const std::vector<Port>& inputs);

/// What a node's result costs, in multiply-adds or what takes as long. Effort is budgeted by this
/// and never by the clock, so that results repeat.
double work_of(Value result, const Tensor& computed);

/// How many runs of that much work fit in the budget.
int64_t runs_within(double budget, double work, int64_t fewest, int64_t most);

/// Refuses a graph that would take too long, or too much memory, to run unasked.
void require_small_enough_to_run(const Graph& graph);

/// The sample as the inputs take it: a picture goes to the input that suits one, and a batch that
/// they do not take whole becomes its examples. Fails if it does not fit.
std::vector<Arrays> examples_in(Arrays sample, const std::vector<Port>& inputs);

/// The same for a function of a file with this manifest. A decoder with chunks takes a text in
/// steps of at most a chunk, but for the last `singles` positions, which go one by one.
std::vector<Arrays> examples_for(const Arrays& sample, const std::vector<Port>& inputs,
                                 const Manifest& manifest, int64_t singles = 0);

/// Gives an array without a name that of the only input, or of the only one that suits a picture.
void name_pictures(Arrays& sample, const std::vector<Port>& inputs);

struct IntegerRange {
  int64_t lowest;
  int64_t highest;
};
/// Plain noise, the same on any machine. Floats lie in [-1, 1), or [0, 1) if `positive`.
Tensor seeded_tensor(DType dtype, const Shape& shape, IntegerRange range, bool positive,
                     uint64_t seed);

}  // namespace pippin
