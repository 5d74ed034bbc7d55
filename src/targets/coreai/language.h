// A text generator as Apple's language runtime for Swift (apple/coreai-models) loads and drives it.
#pragma once

#include "edits/edits.h"

namespace pippin {

/// The decoder with growing caches, if the edits ask for a text generator and leave its functions
/// to Pippin. For one that has no such form, a notice tells why.
std::optional<Model> read_for_language_runtime(const ModelFile& source, const Selection& selection,
                                               const Edits& edits, Notices& notices);

/// Gives a decoder with growing caches the runtime's ports: all the positions so far in place of
/// `past_length`, caches of any length, and fp16 logits. Its manifest is stored already, since the
/// reader takes this back. Any other model stays as it is.
Obstacles fit_language_runtime(Model& model);

/// Makes the bundle beside the .aimodel at `path`, of links to its files. `output` is where that
/// .aimodel will go. Fails if something else has the bundle's name there.
void write_bundle(const Model& model, const std::string& path, const std::string& output,
                  Notices& notices);

}  // namespace pippin
