#pragma once

#include "api/request.h"
#include "verification/functions.h"

namespace pippin {

/// The part of a settled request that a comparison needs. `source` is without its edits.
VerifyOptions verify_options(const ModelFile& source, const ModelFile& converted,
                             const Request& request, Effort effort);

/// Has a language model write the text on which it is verified, if the request has no samples. On
/// random tokens throughout, single positions are chaotic in a way that no real text is.
void add_seeded_text(const ModelFile& whole_source, Request& request);

/// The command: a thorough comparison, and its report if one is asked for.
Verification verify(const ModelFile& source, const ModelFile& converted, const Request& request);

}  // namespace pippin
