#include "cli/request_flags.h"

namespace pippin::cli {
namespace {

/// A name may hold "=", and so may free text, which therefore starts at the first.
Given parse_word(const OptionRow& row, const std::string& word) {
  const size_t sign = row.form.ends_with("=TEXT") ? word.find('=') : word.rfind('=');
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
    flags.group(std::string(group.title));
    for (const OptionRow& row : group.rows) {
      if ((row.commands & command) != 0) add_flag(flags, row, request);
    }
  }
}

}  // namespace pippin::cli
