// Samples that are text files.
#pragma once

#include "api/request.h"

namespace pippin {

/// Each such sample becomes the tokens that the source's tokenizer makes of it. For a decoder, a
/// text that is longer than `capacity` becomes several samples.
Request with_tokens(const ModelFile& source, Request request, std::optional<int64_t> capacity);

}  // namespace pippin
