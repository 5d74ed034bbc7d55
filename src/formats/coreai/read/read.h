#pragma once

#include "ir/model.h"

namespace pippin::coreai {

bool is_model(const std::string& folder);

/// Fails unless the stored hash is the program's. It reads every byte.
void check_hash(const std::string& folder);

/// With `strict`, it also checks the versions, as a device would.
Model read(const std::string& folder, const ReadOptions& options);

}  // namespace pippin::coreai
