#pragma once

#include <nlohmann/json.hpp>

#include "ir/model.h"

namespace pippin {

/// Version 0.1.0 kept its records under metadata keys of their own. This takes them out, and gives
/// them as a manifest of version 1. Null for a model without them.
/// Formats read the metadata before this does, so none of those keys may get another meaning.
nlohmann::json take_unversioned_records(Model& model);

}  // namespace pippin
