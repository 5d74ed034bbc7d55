#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "base/error.h"
#include "cli/suggestions.h"

namespace pippin::cli {
namespace {

std::vector<std::string> long_flags(const CLI::App& command) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  return flags;
}

std::map<std::string, std::vector<std::string>> flags_by_command(const CLI::App& app) {
  std::map<std::string, std::vector<std::string>> flags;
  for (const CLI::App* command : app.get_subcommands({}))
    flags[command->get_name()] = long_flags(*command);
  return flags;
}

/// What the first word that was not understood may have been meant as. Empty if nothing is near.
std::string hint_for_extras(const CLI::App& app) {
  const std::vector<std::string> extras = app.remaining(/*recurse=*/true);
  if (extras.empty()) return "";
  const std::string typed = extras.front().substr(0, extras.front().find('='));
  std::vector<std::string> known;
  for (const auto& [command, flags] : flags_by_command(app)) {
    if (app.get_subcommands().empty()) known.push_back(command);
    if (app.got_subcommand(command)) known = flags;
  }
  const bool is_output = app.got_subcommand("convert") && !typed.starts_with('-');
  const std::string meant = is_output ? "-o " + typed : nearest_word(typed, known);
  return meant.empty() ? ""
                       : fmt::format("'{}' is not understood; did you mean '{}'?", typed, meant);
}

}  // namespace

void Flags::positional(const std::string& name, std::string& value, const std::string& help) {
  command_->add_option(name, value, help)->required()->type_name("");
}

void Flags::positionals(const std::string& name, std::vector<std::string>& values,
                        const std::string& help) {
  command_->add_option(name, values, help)->type_name("");
}

void Flags::toggle(const std::string& names, bool& value, const std::string& help) {
  command_->add_flag(names, value, help);
}

void Flags::each(const std::string& names, const std::string& form,
                 const std::function<void(const std::string&)>& take, const std::string& help) {
  const auto take_all = [take](const CLI::results_t& words) {
    for (const std::string& word : words) take(word);
    return true;
  };
  command_->add_option(names, take_all, help)->take_all()->type_name(form);
}

void Flags::text(const std::string& names, const std::string& form, std::string& value,
                 const std::string& help) {
  each(
      names, form, [&value](const std::string& word) { value = word; }, help);
}

void Flags::whole(const std::string& names, const std::string& form, std::optional<int64_t>& value,
                  const std::string& help) {
  const auto take = [&value, names](const std::string& word) {
    const char* end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data(), end, value.emplace());
    require(error == std::errc() && stop == end && value > 0,
            "{} takes a whole number from 1 on, not '{}'", names, word);
  };
  each(names, form, take, help);
}

void Flags::on(const std::string& names, const std::function<void()>& take,
               const std::string& help) {
  command_->add_flag_callback(names, take, help);
}

void Flags::group(const std::string& title) { command_->option_defaults()->group(title); }

CommandLine::CommandLine(const std::string& description, const std::string& footer)
    : app_(std::make_unique<CLI::App>(description, "pippin")) {
  app_->set_version_flag("--version", "pippin " PIPPIN_VERSION);
  const auto complete = [this](const std::string& shell) {
    throw CLI::CallForVersion(completion_script(shell, flags_by_command(*app_)), 0);
  };
  app_->add_option_function<std::string>("--completions", complete,
                                         "Print completions for bash, zsh or fish")
      ->type_name("SHELL");
  app_->require_subcommand(0, 1);
  app_->footer(footer);
}

CommandLine::~CommandLine() = default;

Flags CommandLine::add_command(const std::string& name, const std::string& description,
                               const std::vector<std::string>& examples) {
  std::string text = description + ":";
  for (const std::string& example : examples) text += "\n  " + example;
  return Flags(app_->add_subcommand(name, text));
}

std::optional<std::string> CommandLine::parse(int argc, const char* const* argv) {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::Success& request) {
    app_->exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    if (const std::string hint = hint_for_extras(*app_); !hint.empty()) fail("{}", hint);
    const std::vector<CLI::App*> chosen = app_->get_subcommands();
    fail("{}; see `pippin {}--help`", error.what(),
         chosen.empty() ? "" : chosen[0]->get_name() + " ");
  }
  require(!app_->get_subcommands().empty(), "a command is needed\n\n{}", app_->help());
  return app_->get_subcommands().front()->get_name();
}

}  // namespace pippin::cli
