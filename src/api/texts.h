// Samples that are text files.
#pragma once

#include "api/request.h"

namespace pippin {

/// Each such sample becomes the tokens that the source's tokenizer makes of it. For a decoder, a
/// text that is longer than its state becomes several samples. For another model, a text is padded
/// to the next length that the model takes, or cut to the longest. Those sizes are the `converted`
/// model's, or those of the request if it has no functions.
Request with_tokens(const ModelFile& source, Request request, const Outline& converted);

}  // namespace pippin
