#include "data/labels.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/mapped_file.h"
#include "data/file_names.h"
#include "data/labels/forms.h"
#include "data/unicode.h"

namespace pippin {
namespace {

std::optional<Ints> as_integers(const std::vector<std::string>& words) {
  Ints numbers;
  for (const std::string& word : words) {
    std::from_chars(word.data(), word.data() + word.size(), numbers.emplace_back());
    if (std::to_string(numbers.back()) != word) return std::nullopt;
  }
  return numbers;
}

}  // namespace

Tensor parse_labels(std::string_view raw, std::string_view extension) {
  std::string text = decode_text(raw);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::optional<labels::Names> names = labels::read_document(text, extension);
  if (!names) names = labels::read_table(text, extension);
  if (!names) names = labels::read_lines(text);
  require(!names->empty(), "it holds no labels");
  const auto unnamed = std::ranges::find(*names, "");
  require(unnamed == names->end(), "class {} has no label", unnamed - names->begin());
  const std::optional<Ints> numbers = as_integers(*names);
  return numbers ? Tensor::vector(*numbers) : Tensor::from_strings({std::ssize(*names)}, *names);
}

Tensor load_labels(const std::string& path) {
  const FileRef file = MappedFile::open(path);
  return in_context(path, [&] { return parse_labels(as_text(file->bytes()), extension_of(path)); });
}

}  // namespace pippin
