// Writes Core ML's trees, linear models, support vector machines and feature encoders.
#pragma once

#include "formats/coreml/container/versions.h"
#include "ir/model.h"
#include "wire/writer.h"

namespace pippin::coreml {

struct ClassicalModel {
  wire::Writer model;   ///< The Model message: one stage, or a pipeline of them.
  Signature signature;  ///< As it declares it.
  std::string format;   ///< As a summary names it.
};

/// Writes a part that has no classical form as a Model message, with the ports that it is given:
/// vectors of doubles, or those of a classifier.
using PartWriter = std::function<wire::Writer(Model part)>;

/// The model takes one example, and its ports' names are legal. Refuses what Core ML cannot hold.
ClassicalModel write_classical(const Model& model, const Version& version,
                               const PartWriter& write_part);

}  // namespace pippin::coreml
