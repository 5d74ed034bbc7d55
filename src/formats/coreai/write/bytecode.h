#pragma once

#include "base/progress.h"
#include "formats/coreai/write/program.h"

namespace pippin::coreai {

using Sink = std::function<void(Bytes)>;

/// Hands the program's file to `sink` from front to back, holding one piece of a weight at a time.
/// The tables are in MLIR's own order, so that Apple's tools save the same bytes again.
void encode(Program program, const Sink& sink, const Progress& progress);
/// It reads no weights.
int64_t encoded_size(Program program);

}  // namespace pippin::coreai
