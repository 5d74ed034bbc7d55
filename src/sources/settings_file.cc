#include "sources/settings_file.h"

#include "base/error.h"
#include "base/file_set.h"
#include "base/mapped_file.h"
#include "data/unicode.h"

namespace pippin {
namespace {

/// The length of the word for a number that is not finite, if `text` starts with one.
size_t length_of_non_finite(std::string_view text) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (text.starts_with(word)) return word.size();
  }
  return 0;
}

std::string with_non_finite_as_null(std::string_view text) {
  std::string result;
  bool is_in_string = false;
  while (!text.empty()) {
    if (const size_t word = is_in_string ? 0 : length_of_non_finite(text); word > 0) {
      result += "null";
      text.remove_prefix(word);
      continue;
    }
    if (text.front() == '"') is_in_string = !is_in_string;
    const std::string_view character = text.substr(0, text.front() == '\\' ? 2 : 1);
    result += character;
    text.remove_prefix(character.size());
  }
  return result;
}

}  // namespace

nlohmann::json read_settings(const std::filesystem::path& path) {
  if (!is_file(path)) return {};
  const FileRef file = MappedFile::open(path);
  return in_context(path.string(), [&] {
    try {
      return nlohmann::json::parse(with_non_finite_as_null(decode_text(as_text(file->bytes()))));
    } catch (const nlohmann::json::exception& error) {
      fail("it is not JSON, so mend or move it: {}", error.what());
    }
  });
}

}  // namespace pippin
