#include "cli/suggestions.h"

#include <numeric>

#include "base/error.h"
#include "base/words.h"

namespace pippin::cli {
namespace {

/// Levenshtein's.
size_t edit_distance(const std::string& from, const std::string& to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_word(const std::string& typed, const std::vector<std::string>& words) {
  constexpr size_t kMostEdits = 2;
  const auto distance = [&](const std::string& word) {
    return edit_distance(lower_case(typed), word);
  };
  const auto best = std::ranges::min_element(words, {}, distance);
  const bool is_near =
      best != words.end() && distance(*best) <= std::min(kMostEdits, typed.size() / 3);
  return is_near ? *best : "";
}

std::string completion_script(const std::string& shell,
                              const std::map<std::string, std::vector<std::string>>& flags) {
  require(shell == "bash" || shell == "zsh" || shell == "fish",
          "completions are for bash, zsh or fish, not '{}'", shell);
  std::vector<std::string> commands;
  std::string script;
  for (const auto& [command, own] : flags) {
    commands.push_back(command);
    script += shell == "fish"
                  ? fmt::format("complete -c pippin -n '__fish_seen_subcommand_from {}' -a '{}'\n",
                                command, join(own, " "))
                  : fmt::format("    {}) words='{}' ;;\n", command, join(own, " "));
  }
  if (shell == "fish")
    return script + fmt::format("complete -c pippin -n __fish_use_subcommand -f -a '{}'\n",
                                join(commands, " "));
  return fmt::format(R"sh({}_pippin() {{
  local words typed=${{COMP_WORDS[COMP_CWORD]}}
  case ${{COMP_WORDS[1]}} in
{}  esac
  [[ $typed == -* ]] || words=
  [ "$COMP_CWORD" != 1 ] || words='{}'
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}}
complete -o default -F _pippin pippin
)sh",
                     shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "", script,
                     join(commands, " "));
}

}  // namespace pippin::cli
