#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/words.h"
#include "data/labels/forms.h"

namespace pippin::labels {
namespace {

/// Whether the last line is the space that ends an alphabet, and not a stray blank.
bool ends_alphabet(const Names& lines) {
  static const RE2 letter(".");
  const bool follows_letter = lines.size() > 1 && RE2::FullMatch(lines.end()[-2], letter);
  return lines.back() == " " && follows_letter && lines.end()[-2] != " ";
}

/// Without the blanks around each, and without blank lines at the end. One space alone is a label.
Names lines_of(std::string_view text) {
  Names lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = text.substr(0, end);
    lines.push_back(line == " " ? " " : trimmed(line));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  while (!lines.empty() && trimmed(lines.back()).empty() && !ends_alphabet(lines)) lines.pop_back();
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

bool is_plural_of(const std::string& plural, const std::string& singular) {
  static const std::set<std::pair<std::string, std::string>> irregular{
      {"people", "person"}, {"children", "child"}, {"men", "man"},   {"women", "woman"},
      {"feet", "foot"},     {"teeth", "tooth"},    {"mice", "mouse"}};
  const bool ends_in_ies =
      singular.ends_with('y') && plural == singular.substr(0, singular.size() - 1) + "ies";
  return plural == singular + "s" || plural == singular + "es" || ends_in_ies ||
         irregular.contains({plural, singular});
}

/// In "0 people" and "1 person", the numbers count what the labels name.
bool are_quantities(const Names& lines) {
  static const RE2 quantity(R"((\d+) (\pL.*))");
  Names numbers;
  std::string singular;
  Names others;
  for (const std::string& line : lines) {
    std::string noun;
    if (!RE2::FullMatch(line, quantity, &numbers.emplace_back(), &noun)) return false;
    (numbers.back() == "1" ? singular : others.emplace_back()) = noun;
  }
  // The last may be open, as "2 or more" is.
  if (others.size() > 1) others.pop_back();
  return are_consecutive(numbers) && std::ranges::all_of(others, [&](const std::string& noun) {
           return is_plural_of(noun, singular);
         });
}

/// `entries` are in the order of their lines.
Names ordered_lines(const Entries& entries) {
  Names numbers;
  Names names;
  for (const Entry& entry : entries) {
    numbers.push_back(std::to_string(entry.number));
    names.push_back(entry.name);
  }
  return are_numbers(names) ? by_either_column(numbers, names, are_consecutive(numbers))
                            : in_order(entries);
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
      !names_stand_alone(entries) || are_quantities(lines)) {
    return std::nullopt;
  }
  require(!stray, "most labels are numbered, but '{}' is not; number all of them or none",
          stray.value_or(""));
  return ordered_lines(entries);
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

Reading read_lines(std::string_view text) {
  const Names lines = lines_of(text);
  Names filled = lines;
  std::erase_if(filled, [](const std::string& line) { return trimmed(line).empty(); });
  if (filled.size() > 1) {
    if (auto names = with_synsets(filled)) return {*names, "lines that start with a synset"};
    if (auto names = with_leading_numbers(filled))
      return {*names, "lines that start with a number"};
    if (auto names = with_trailing_numbers(filled)) return {*names, "lines that end with a number"};
  }
  const auto blank = std::ranges::find(lines, "");
  require(blank == lines.end(), "line {} is blank; each line is the label of one class",
          blank - lines.begin() + 1);
  return {lines, "a label on each line"};
}

}  // namespace pippin::labels
