// The command line's syntax. CLI11 is slow to compile, so it stays behind this small interface.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {
class App;
}

namespace pippin::cli {

/// The title of a command's flags, until `Flags::group` gives another.
inline constexpr std::string_view kFirstGroup = "Options";

/// The arguments of one command. `names` is as in "-o,--output", and `form` shows the value in
/// help.
class Flags {
 public:
  explicit Flags(CLI::App* command) : command_(command) {}

  /// Those added from now on stand under this title in the help.
  void group(const std::string& title);

  void positional(const std::string& name, std::string& value, const std::string& help);
  /// Any number of further words.
  void positionals(const std::string& name, std::vector<std::string>& values,
                   const std::string& help);
  void toggle(const std::string& names, bool& value, const std::string& help);
  void text(const std::string& names, const std::string& form, std::string& value,
            const std::string& help);
  void whole(const std::string& names, const std::string& form, std::optional<int64_t>& value,
             const std::string& help);
  void on(const std::string& names, const std::function<void()>& take, const std::string& help);
  /// Calls `take` with each occurrence.
  void each(const std::string& names, const std::string& form,
            const std::function<void(const std::string&)>& take, const std::string& help);

 private:
  CLI::App* command_;
};

class CommandLine {
 public:
  CommandLine(const std::string& description, const std::string& footer);
  ~CommandLine();

  Flags add_command(const std::string& name, const std::string& description,
                    const std::vector<std::string>& examples);
  /// The command's name, or nothing once help or the version has been printed. Fails on bad usage.
  std::optional<std::string> parse(int argc, const char* const* argv);

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace pippin::cli
