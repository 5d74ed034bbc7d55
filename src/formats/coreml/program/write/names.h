#pragma once

#include <string>
#include <string_view>

namespace pippin::coreml {

/// The nearest name to `hint` that MIL allows.
std::string identifier_like(std::string_view hint);

}  // namespace pippin::coreml
