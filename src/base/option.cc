#include "base/option.h"

#include <algorithm>
#include <cctype>

namespace pippin {
namespace {

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-.,/:=").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

std::string as_flag(const Option& option) {
  const std::string word = option.key.empty() ? option.value : option.key + "=" + option.value;
  return fmt::format("--{}{}{}", option.name, word.empty() ? "" : " ", shell_word(word));
}

std::string (*speller)(const Option&) = as_flag;

}  // namespace

std::string to_string(const Option& option) { return speller(option); }

void spell_options_with(std::string (*spell)(const Option& option)) { speller = spell; }

}  // namespace pippin
