#pragma once

#include "ir/model.h"

namespace pippin::coreai {

bool is_model(const std::string& folder);

/// Fails unless the stored hash is the program's. It reads every byte.
void check_hash(const std::string& folder);

/// An .aimodel, parsed once for all its functions.
class Asset {
 public:
  explicit Asset(const std::string& folder);

  /// With `strict`, it also checks the versions, as a device would.
  Model read(const ReadOptions& options) const;

 private:
  struct Parsed;
  std::shared_ptr<Parsed> parsed_;
};

}  // namespace pippin::coreai
