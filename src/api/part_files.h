// Writes a compiled module as one file or, if that would be too large, as several.
#pragma once

#include "api/request.h"
#include "targets/backend.h"

namespace pippin {

int64_t size_on_disk(const std::string& path);

/// Those that travel with a model that was converted already, by their paths inside it.
std::map<std::string, FileRef> files_carried_by(const ModelFile& source);

/// Gives the paths that it wrote: `path`, which also gets the files that travel with the model, and
/// then any further parts beside it.
std::vector<std::string> write_parts(const Backend& backend, const Module& module,
                                     const Request& request, const std::string& path,
                                     Notices& notices);

/// The most bytes that they would have together. It reads no large weights.
int64_t size_of_parts(const Backend& backend, const Module& module, const Request& request);

}  // namespace pippin
