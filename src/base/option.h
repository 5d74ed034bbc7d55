// Names the user's options in messages. Each front spells them its own way.
#pragma once

#include "base/format.h"

namespace pippin {

/// An option by its name in the table of options, with what the user gave or should give.
struct Option {
  std::string_view name;
  std::string value = {};
  std::string key = {};  ///< The input, output or dimension that the value is for.
};

/// By default as on a command line, quoted for a shell: --shape 'in put=1x3'.
std::string to_string(const Option& option);

/// For a front that has no command line. Call it once, before any other work.
void spell_options_with(std::string (*spell)(const Option& option));

}  // namespace pippin

template <>
struct fmt::formatter<pippin::Option> : pippin::PrintsAsString {};
