#pragma once

#include "api/request.h"
#include "report/results.h"

namespace pippin {

/// Writes to the request's target path. If it throws, what was there is as it was. A model that
/// differs from its source, or that is not shown to agree, is no error: the result tells of it, and
/// it replaces nothing, but goes to NAME.failed.EXT if the path is taken.
Conversion convert(const ModelFile& source, const Request& request);

/// What `convert` would do.
struct Outlook {
  std::string target;
  Obstacles obstacles;
  Notices notices;
  std::optional<Model> model = {};  ///< After the passes, if there are no obstacles.
  std::optional<Placement> placement = {};
};
/// It goes the whole way, into a temporary folder, so that the two cannot disagree. `request` is
/// settled.
Outlook try_conversion(const ModelFile& source, const Request& request);

}  // namespace pippin
