#include "base/error.h"

namespace pippin {

Error Error::at(std::string_view place) const {
  return place.empty() ? *this : Error(kind_, fmt::format("{}: {}", place, what()));
}

void throw_error(Error::Kind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

}  // namespace pippin
