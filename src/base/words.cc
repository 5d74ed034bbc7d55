#include "base/words.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"

namespace pippin {

std::vector<std::string> split_text(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + separator.size();
  }
  return parts;
}

std::vector<double> parse_numbers(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& word : split_text(text, ",")) {
    char* end = nullptr;
    double number = std::strtod(word.c_str(), &end);
    const bool is_number = end != word.c_str();
    if (*end == '/') number /= std::strtod(end + 1, &end);
    require(is_number && std::isfinite(number) && *end == '\0',
            "expected numbers such as 0.5,0.4,0.3 or 1/255, got '{}'", text);
    numbers.push_back(number);
  }
  return numbers;
}

std::string trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kBlanks) + 1));
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) {
    if ('A' <= c && c <= 'Z') c += 'a' - 'A';
  }
  return lowered;
}

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  const std::string lowered = lower_case(name);
  return std::ranges::any_of(
      words, [&](std::string_view word) { return lowered.find(word) != std::string::npos; });
}

std::string extension_of(const std::string& path) {
  const std::filesystem::path whole = path;
  return lower_case((whole.has_filename() ? whole : whole.parent_path()).extension().string());
}

std::string printable(std::string_view text) {
  std::string safe;
  unsigned char before = 0;
  for (const unsigned char byte : text) {
    const bool ends_c1_control = before == 0xC2 && 0x80 <= byte && byte < 0xA0;
    if (ends_c1_control) safe.pop_back();
    const bool is_control = (byte < ' ' && byte != '\n') || byte == 0x7F || ends_c1_control;
    safe += is_control ? fmt::format("\\x{:02x}", byte) : std::string(1, static_cast<char>(byte));
    before = byte;
  }
  return safe;
}

}  // namespace pippin
