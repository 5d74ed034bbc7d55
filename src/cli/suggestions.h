// Help with typing a command: near misses, and completions for shells.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace pippin::cli {

/// The word that was most likely meant. Empty if none is near.
std::string nearest_word(const std::string& typed, const std::vector<std::string>& words);

/// A script for bash, zsh or fish. `flags` are by command.
std::string completion_script(const std::string& shell,
                              const std::map<std::string, std::vector<std::string>>& flags);

}  // namespace pippin::cli
