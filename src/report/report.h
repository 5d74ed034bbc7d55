#pragma once

#include "report/results.h"
#include "sources/model_file.h"

namespace pippin {

/// What the page tells of the graph as it was written.
struct GraphFacts {
  struct Weight {
    std::string user;  ///< The first node that reads it.
    std::string type;
    int64_t bytes;
  };
  std::vector<Weight> weights;  ///< The largest first.
  std::optional<std::vector<Obstacle>> off_neural_engine = {};
};

GraphFacts facts_of(const Model& written, bool is_program);

/// One page that needs no script and no other file.
void write_report(const std::string& path, const Conversion& conversion, const GraphFacts& facts);
/// For a model that was converted earlier.
void write_report(const std::string& path, const ModelFile& converted,
                  const Verification& verification);

}  // namespace pippin
