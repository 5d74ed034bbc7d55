#pragma once

#include "engines/engine.h"

namespace pippin {

using EngineOpener = std::function<std::unique_ptr<Engine>(const std::string& function)>;

/// Runs functions that are one model at several shapes: the one that takes the given inputs. A
/// decoder's take a text of any length together, with a short last chunk padded.
/// `for_prompts` is that of them which gives its last logits alone, if the engine is to do so too.
std::unique_ptr<Engine> among_variants(std::vector<Function> variants, const Manifest& manifest,
                                       EngineOpener open, const Function* for_prompts = nullptr);

}  // namespace pippin
