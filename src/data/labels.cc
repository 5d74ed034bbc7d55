#include "data/labels.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/limits.h"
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

labels::Reading read_any_form(std::string_view raw, std::string_view extension) {
  std::string text = decode_text(raw);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::optional<labels::Reading> reading = labels::read_document(text, extension);
  if (!reading) reading = labels::read_table(text, extension);
  if (!reading) reading = labels::read_lines(text);
  require(!reading->names.empty(), "it holds no labels");
  kLabelLimit.enforce(std::ssize(reading->names));
  return *reading;
}

}  // namespace

Tensor typed_labels(const labels::Names& names) {
  const std::optional<Ints> numbers = as_integers(names);
  return numbers ? Tensor::vector(*numbers) : Tensor::from_strings({std::ssize(names)}, names);
}

labels::Names parse_labels(std::string_view raw, std::string_view extension) {
  return read_any_form(raw, extension).names;
}

labels::Names load_labels(const std::string& path, Notices& notices) {
  const FileRef file = MappedFile::open(path);
  const auto read = [&] { return read_any_form(as_text(file->bytes()), extension_of(path)); };
  const auto [names, form] = in_context(path, read);
  notices.add("labels_read", "{} was read as {}: {} labels, from '{}' to '{}'", path, form,
              names.size(), names.front(), names.back());
  return names;
}

}  // namespace pippin
