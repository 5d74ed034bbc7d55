// The .mlpackage folder: a manifest, a model and its weights.
#pragma once

#include "formats/coreml/container/weights.h"
#include "wire/writer.h"

namespace pippin::coreml {

/// The same model gives the same bytes. `folder` must not exist yet, or be empty.
void write_package(const std::string& folder, const wire::Writer& model,
                   const WeightWriter& weights, const Progress& progress);

int64_t package_size(const wire::Writer& model, const WeightWriter& weights);

/// Whether `path` is a folder with a manifest.
bool is_package(const std::string& path);

/// The file of the Model message: the one that a package's manifest names, or else `path` itself.
std::string model_file(const std::string& path);

/// The file that a program in `model_file` means by `name`, such as kWeightFileName.
std::string weight_file(const std::string& model_file, const std::string& name);

}  // namespace pippin::coreml
