#pragma once

#include <stdexcept>
#include <string>

#include "base/format.h"

namespace pippin {

/// A failure that the user can act on. Any other exception is a bug of ours.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    kBadInput,     ///< The file, the arguments or the data are wrong.
    kUnsupported,  ///< They are valid, but Pippin or the target cannot take them.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }
  /// The same error, said to have happened at `where`.
  Error at(std::string_view where) const;

 private:
  Kind kind_;
};

[[noreturn]] void throw_error(Error::Kind kind, fmt::string_view format, fmt::format_args args);

/// Rejects bad input.
template <class... Args>
[[noreturn]] void fail(fmt::string_view format, const Args&... args) {
  throw_error(Error::Kind::kBadInput, format, fmt::make_format_args(args...));
}

/// Declines input that is valid but not supported.
template <class... Args>
[[noreturn]] void refuse(fmt::string_view format, const Args&... args) {
  throw_error(Error::Kind::kUnsupported, format, fmt::make_format_args(args...));
}

template <class Condition, class... Args>
void require(const Condition& holds, fmt::string_view format, const Args&... args) {
  if (!holds) fail(format, args...);
}

template <class Condition, class... Args>
void refuse_unless(const Condition& holds, fmt::string_view format, const Args&... args) {
  if (!holds) refuse(format, args...);
}

/// Calls `work`, and says of any Error from it that it happened at `where`.
template <class Work>
auto in_context(std::string_view where, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.at(where);
  }
}

}  // namespace pippin
