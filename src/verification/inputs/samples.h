// The user's own samples, as a model takes them.
#pragma once

#include "data/arrays.h"
#include "ir/model.h"

namespace pippin {

/// The inputs of one run.
struct Example {
  Arrays inputs;
  /// No weights are fitted to it, so that it gives an honest figure. One in six is.
  bool is_kept_back = false;
};

/// One of the samples, for a function of a file with this manifest. A picture goes to the input
/// that suits one, and a batch that the inputs do not take whole becomes its examples. A decoder
/// with chunks takes a text in steps of at most a chunk, but for the last `singles` positions,
/// which go one by one. Fails if the sample does not fit.
std::vector<Example> examples_for(const std::vector<Arrays>& samples, size_t index,
                                  const std::vector<Port>& inputs, const Manifest& manifest,
                                  int64_t singles = 0);

/// Why the function does not take the sample. Empty if it does.
std::string misfit_of(const Arrays& sample, const std::vector<Port>& inputs,
                      const Manifest& manifest);

/// Gives an array without a name that of the only input, or of the only one that suits a picture.
void name_pictures(Arrays& sample, const std::vector<Port>& inputs);
/// Whether `name_pictures` would succeed.
bool has_input_for(const Arrays& sample, const std::vector<Port>& inputs);

}  // namespace pippin
