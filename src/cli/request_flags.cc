#include "cli/request_flags.h"

#include <array>
#include <filesystem>

#include "base/lists.h"
#include "base/words.h"

namespace pippin::cli {
namespace {

/// The help lists these first, with the command's own flags.
constexpr auto kCommonOptions = std::to_array<std::string_view>(
    {"shape", "dim", "task", "target", "precision", "max-size", "verify", "inputs", "report"});

/// Where a word's key ends. A name may hold "=", and so may free text and a path. Text starts at
/// the first, and a path at the first after which the rest exists.
size_t end_of_key(const OptionRow& row, const std::string& word) {
  if (row.form.ends_with("=TEXT")) return word.find('=');
  const bool takes_path = row.form.ends_with("=FILE");
  if (!takes_path && !(row.form.ends_with("=VALUE") && extension_of(word) == ".npy"))
    return word.rfind('=');
  std::error_code absent;
  for (size_t sign = word.find('='); sign != std::string::npos; sign = word.find('=', sign + 1)) {
    if (std::filesystem::exists(word.substr(sign + 1), absent)) return sign;
  }
  return word.find('=');
}

Given parse_word(const OptionRow& row, const std::string& word) {
  const size_t sign = end_of_key(row, word);
  const bool has_key = row.takes_key() && sign != std::string::npos && sign > 0;
  require(has_key || !row.needs_key(), "--{} takes {}, not '{}'", row.name, row.form, word);
  return has_key ? Given{word.substr(0, sign), word.substr(sign + 1)} : Given{"", word};
}

void add_flag(Flags& flags, const OptionRow& row, Request& request) {
  const std::string name = fmt::format("--{}", row.name);
  const std::string help(row.help);
  if (row.form.empty())
    return flags.on(
        name, [&] { set_option(request, row.name, {}); }, help);
  const auto take = [&](const std::string& word) {
    if (!word.empty() || row.takes_key()) set_option(request, row.name, parse_word(row, word));
  };
  flags.each(name, std::string(row.form), take, help);
}

}  // namespace

void add_request_flags(Flags& flags, Command command, Request& request) {
  for (const OptionGroup& group : option_groups()) {
    for (const OptionRow& row : group.rows) {
      if ((row.commands & command) == 0) continue;
      flags.group(std::string(contains(kCommonOptions, row.name) ? kFirstGroup : group.title));
      add_flag(flags, row, request);
    }
  }
}

}  // namespace pippin::cli
