#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "data/labels/forms.h"

namespace pippin::labels {
namespace {

/// Without the blanks around each, and without blank lines at the end.
Names lines_of(std::string_view text) {
  Names lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(trimmed(text.substr(0, end)));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

/// A line copied out of a dictionary keeps its quotes and its comma.
std::string unquoted(const std::string& name) {
  static const RE2 quoted(R"re((?:"([^"\\]*)"|'([^'\\]*)'),?)re");
  std::string in_double;
  std::string in_single;
  return RE2::FullMatch(name, quoted, &in_double, &in_single) ? in_double + in_single : name;
}

/// In "1 star", "2 stars", "3 stars" and "4 stars", it is the numbers that tell the labels apart.
bool names_stand_alone(const Entries& entries) {
  std::set<std::string> distinct;
  for (const Entry& entry : entries) distinct.insert(entry.name);
  return 2 * distinct.size() > entries.size();
}

int64_t lowest_number(const Entries& entries) {
  return std::ranges::min(entries, {}, &Entry::number).number;
}

/// Such as "0 tench", "1: goldfish" and "2. shark", perhaps under a title.
std::optional<Names> with_leading_numbers(const Names& lines) {
  static const RE2 numbered(R"([\[(]?(\d{1,9})(?:\s*[:=]\s*|[\].)]\s+|\s+-\s+|[\s\p{Zs}]+)(.+))");
  Entries entries;
  std::optional<std::string> stray;
  for (const std::string& line : lines) {
    if (std::string number, name; RE2::FullMatch(line, numbered, &number, &name)) {
      entries.push_back({std::stoll(number), unquoted(name)});
    } else if (!entries.empty() && !stray && !line.starts_with('#')) {
      stray = line;
    }
  }
  // "20 km/h" and "30 km/h" are not numbered either.
  if (entries.size() < 2 || 2 * entries.size() < lines.size() || lowest_number(entries) > 1 ||
      !names_stand_alone(entries)) {
    return std::nullopt;
  }
  require(!stray, "most labels are numbered, but '{}' is not; number all of them or none",
          stray.value_or(""));
  return in_order(entries);
}

/// Such as "tench 0".
std::optional<Names> with_trailing_numbers(const Names& lines) {
  static const RE2 numbered(R"((.+?)(?:\s*[:=]\s*|\s+)(\d{1,9}),?)");
  Entries entries;
  for (const std::string& line : lines) {
    std::string name;
    std::string number;
    if (!RE2::FullMatch(line, numbered, &name, &number)) return std::nullopt;
    entries.push_back({std::stoll(number), unquoted(name)});
  }
  if (lowest_number(entries) != 0 || !names_stand_alone(entries)) return std::nullopt;
  return in_order(entries);
}

/// Such as "n01440764 tench, Tinca tinca".
std::optional<Names> with_synsets(const Names& lines) {
  static const RE2 named(R"(n\d{8}[\s\p{Zs},;:]+(.+))");
  Names names;
  for (const std::string& line : lines) {
    std::string name = line;
    // TensorFlow's classifiers have a class for the background first.
    if (!RE2::FullMatch(line, named, &name) && !names.empty()) return std::nullopt;
    names.push_back(unquoted(name));
  }
  return names;
}

}  // namespace

Names read_lines(std::string_view text) {
  Names lines = lines_of(text);
  Names filled = lines;
  std::erase(filled, "");
  if (filled.size() > 1) {
    for (const auto read : {with_synsets, with_leading_numbers, with_trailing_numbers}) {
      if (auto names = read(filled)) return *names;
    }
  }
  const auto blank = std::ranges::find(lines, "");
  require(blank == lines.end(), "line {} is blank; each line is the label of one class",
          blank - lines.begin() + 1);
  return lines;
}

}  // namespace pippin::labels
