#pragma once

#include <string>

namespace pippin::coreml {

/// Refuses a package that breaks one of the rules in docs/coreml-rules.md which hold for new files
/// alone. A strict reader lets those be, since packages from earlier versions must still verify.
void check_new_package(const std::string& path);

}  // namespace pippin::coreml
