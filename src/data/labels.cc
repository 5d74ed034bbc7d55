#include "data/labels.h"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/mapped_file.h"

namespace pippin {
namespace {

std::string as_utf8(std::string raw) {
  const bool is_wide = raw.starts_with("\xff\xfe") || raw.starts_with("\xfe\xff");
  std::string text(2 * raw.size(), '\0');
  char* from = raw.data();
  char* to = text.data();
  size_t unread = raw.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", is_wide ? "UTF-16" : "UTF-8");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  require(
      unread == 0 && text.find('\0') == std::string::npos,
      "line {} is not UTF-8; save the file as UTF-8",
      std::count(text.begin(), text.begin() + std::min(text.find('\0'), text.size()), '\n') + 1);
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

/// Without the blanks around each, and without blank lines at the end.
std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    std::string& line = lines.emplace_back(text.substr(0, end));
    line.erase(line.find_last_not_of(" \t") + 1).erase(0, line.find_first_not_of(" \t"));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

std::optional<Ints> as_integers(const std::vector<std::string>& words) {
  Ints numbers;
  for (const std::string& word : words) {
    std::from_chars(word.data(), word.data() + word.size(), numbers.emplace_back());
    if (std::to_string(numbers.back()) != word) return std::nullopt;
  }
  return numbers;
}

}  // namespace

Tensor load_labels(const std::string& path) {
  const FileRef file = MappedFile::open(path);
  return in_context(path, [&] {
    const std::vector<std::string> lines = lines_of(as_utf8(std::string(as_text(file->bytes()))));
    require(!lines.empty(), "it holds no labels");
    const auto blank = std::find(lines.begin(), lines.end(), "");
    require(blank == lines.end(), "line {} is blank; each line is the label of one class",
            blank - lines.begin() + 1);
    const std::optional<Ints> numbers = as_integers(lines);
    return numbers ? Tensor::vector(*numbers) : Tensor::from_strings({std::ssize(lines)}, lines);
  });
}

}  // namespace pippin
