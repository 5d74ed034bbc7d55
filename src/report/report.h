#pragma once

#include "report/results.h"
#include "sources/model_file.h"

namespace pippin {

struct StoredWeight {
  std::string user;  ///< The first node that reads it.
  std::string type;
  int64_t bytes;
};

/// The largest first.
std::vector<StoredWeight> weights_of(const Model& written);

/// One page that needs no script and no other file.
void write_report(const std::string& path, const Conversion& conversion,
                  const std::vector<StoredWeight>& weights,
                  const std::vector<std::string>& sample_names);
/// For a model that was converted earlier.
void write_report(const std::string& path, const ModelFile& converted,
                  const Verification& verification, const std::vector<std::string>& sample_names);

}  // namespace pippin
