#pragma once

#include "engines/engine.h"

namespace pippin {

/// Core ML's classifiers and classical models take one example. This gives such a model a batch one
/// example at a time, as an app would, and stacks the results. For other models it changes nothing.
std::unique_ptr<Engine> with_batches(std::unique_ptr<Engine> engine, const ModelFile& file);

}  // namespace pippin
