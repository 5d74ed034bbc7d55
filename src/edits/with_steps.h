// A model file with steps around it, which reads as one model.
#pragma once

#include "sources/model_file.h"
#include "steps/pipeline.h"

namespace pippin {

/// If there are `cuts`, those values of the model go to the steps after it, in place of its
/// outputs.
ModelFile with_steps(const ModelFile& source, steps::Pipeline pipeline,
                     std::vector<std::string> cuts);

/// The same for an ONNX file, with one SourceGraph in place of its nodes.
ModelFile with_steps_around_source(const ModelFile& source, steps::Pipeline pipeline);

}  // namespace pippin
