// The parts of a model that was split, read as one.
#pragma once

#include "ir/model.h"

namespace pippin {

/// Where the part with this name lies, given where the first does.
std::string path_of_part(const std::string& first, const std::string& name);

/// Adds the ports of the next part to those of the parts before it. Until the last part has been
/// added, the outputs include all that later parts may take.
void append_interface(Signature& whole, const Signature& part, bool is_last);

/// Reads part `index`, which counts from 0.
using PartReader = std::function<Model(size_t index, const ReadOptions& options)>;

/// The first part alone, unless its manifest names others.
Model read_all_parts(const PartReader& read, const ReadOptions& options);

}  // namespace pippin
