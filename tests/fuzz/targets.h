#pragma once

#include <string_view>

namespace pippin::fuzz {

/// Gives `data` to the named reader, and converts what it reads in a way that the data picks.
/// Pippin's own errors are the right answer to bad input, and are not thrown on.
void run(std::string_view target, std::string_view data);

/// The same, for each output format and each set of options that `run` can pick.
void run_every_way(std::string_view target, std::string_view data);

}  // namespace pippin::fuzz
