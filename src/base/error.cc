#include "base/error.h"

namespace pippin {

Error Error::at(std::string_view where) const {
  return where.empty() ? *this : Error(kind_, fmt::format("{}: {}", where, what()));
}

void throw_error(Error::Kind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

}  // namespace pippin
