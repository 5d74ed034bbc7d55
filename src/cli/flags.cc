#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "base/error.h"

namespace pippin::cli {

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
  app_->require_subcommand(0, 1);
  app_->footer(footer);
}

CommandLine::~CommandLine() = default;

Flags CommandLine::add_command(const std::string& name, const std::string& description,
                               const std::string& example) {
  return Flags(app_->add_subcommand(name, description)->footer("Example:\n  " + example));
}

std::optional<std::string> CommandLine::parse(int argc, const char* const* argv) {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::Success& request) {
    app_->exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app_->get_subcommands();
    fail("{}; see `pippin {}--help`", error.what(),
         chosen.empty() ? "" : chosen[0]->get_name() + " ");
  }
  require(!app_->get_subcommands().empty(), "a command is needed\n\n{}", app_->help());
  return app_->get_subcommands().front()->get_name();
}

}  // namespace pippin::cli
