//   steps    = [step {"," step}]
//   step     = word ["(" [argument {"," argument}] ")"]
//   argument = [word "="] (word | "[" [word {"," word}] "]")
//
// A word is a name, a number, true or false, or any text in quotes.
#include <cmath>
#include <cstdlib>

#include "steps/pipeline.h"

namespace pippin::steps {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kSpace = " \t\r\n";

std::optional<double> as_number(const std::string& word) {
  char* end = nullptr;
  const double number = std::strtod(word.c_str(), &end);
  const bool decimal = word.find_first_not_of("+-.0123456789eE") == std::string::npos;
  return decimal && !word.empty() && *end == '\0' && std::isfinite(number) ? std::optional(number)
                                                                           : std::nullopt;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  std::vector<Step> steps() {
    std::vector<Step> found;
    if (at_end()) return found;
    do {
      found.push_back(step());
    } while (accept(','));
    if (!at_end()) expected("a comma");
    return found;
  }

 private:
  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpace), rest_.size()));
    return rest_.empty();
  }

  bool accept(char mark) {
    if (at_end() || rest_.front() != mark) return false;
    rest_.remove_prefix(1);
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    fail("expected {} at character {} of '{}'", what, text_.size() - rest_.size() + 1, text_);
  }

  std::string take(size_t length) {
    const std::string taken(rest_.substr(0, length));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string word() {
    for (const char quote : {'"', '\''}) {
      if (!accept(quote)) continue;
      std::string quoted = take(rest_.find(quote));
      if (!accept(quote)) expected("a closing quote");
      return quoted;
    }
    std::string bare = take(std::min(rest_.find_first_of(",()[]="), rest_.find_first_of(kSpace)));
    if (bare.empty()) expected("a name or a number");
    return bare;
  }

  /// Calls `item` for each of a list that ends in `closer`.
  void list(char closer, const std::function<void()>& item) {
    if (accept(closer)) return;
    do {
      item();
    } while (accept(','));
    if (!accept(closer)) expected(fmt::format("a comma or '{}'", closer));
  }

  Words words() {
    if (!accept('[')) return {word()};
    Words found;
    list(']', [&] { found.push_back(word()); });
    return found;
  }

  Step step() {
    Step found{word()};
    if (accept('(')) list(')', [&] { argument(found); });
    return found;
  }

  void argument(Step& step) {
    std::string name;
    Words value = words();
    if (value.size() == 1 && accept('=')) {
      name = value.front();
      value = words();
    }
    if (name == "inputs" || name == "outputs") {
      (name == "inputs" ? step.inputs : step.outputs) = value;
    } else if (value == Words{"true"} || value == Words{"false"}) {
      step.arguments.push_back({name, value[0] == "true"});
    } else if (value.size() == 1 && !as_number(value[0])) {
      step.arguments.push_back({name, value[0]});
    } else {
      std::vector<double> numbers;
      for (const std::string& text : value) {
        const std::optional<double> number = as_number(text);
        require(number, "'{}' in a list of {} is not a number", text, step.name);
        numbers.push_back(number.value_or(0));
      }
      step.arguments.push_back({name, numbers});
    }
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

std::vector<Step> parse_steps(std::string_view text) { return Parser(text).steps(); }

}  // namespace pippin::steps
