// A function for prompts, which computes the logits of a chunk's last position alone.
#pragma once

#include "sources/model_file.h"

namespace pippin {

/// `model` takes `chunk` positions along `axis`. Its one output becomes the logits of the last
/// position before the padding, which `new_length` tells. Refuses a model that gives no logits for
/// each position.
void keep_last_logits(Model& model, int64_t axis, int64_t chunk);

/// The function for prompts among those made from `source`: it gives one row of logits, where
/// another with the same chunk gives them all. Null if there is none.
const Function* prompt_function(const Outline& outline, const std::string& source);

}  // namespace pippin
