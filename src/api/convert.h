#pragma once

#include "report/results.h"
#include "targets/request.h"

namespace pippin {

/// If it throws, what was at `options.output` is as it was. A failed verification is no error: the
/// result tells of it.
Conversion convert(const ModelFile& source, const ConvertOptions& options);

/// For a model that is in no file. The selection, steps and verification do not apply.
Conversion convert(Model model, const ConvertOptions& options);

/// What `convert` would do, short of writing.
struct Outlook {
  std::string target;
  Model model;  ///< As it would be written, if there are no obstacles.
  std::vector<Obstacle> obstacles;
};
Outlook try_conversion(Model model, const ConvertOptions& options);

}  // namespace pippin
