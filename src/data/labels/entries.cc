#include "data/labels/entries.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace pippin::labels {
namespace {

/// Sorts the entries, and says what is wrong with their numbers. Empty if nothing is.
std::string sort_and_check(Entries& entries) {
  std::ranges::stable_sort(entries, {}, &Entry::number);
  int64_t next = !entries.empty() && entries.front().number == 1 ? 1 : 0;
  for (const auto& [number, name] : entries) {
    if (number < next) return fmt::format("'{}' has the number {}, as another has", name, number);
    if (number > next) return fmt::format("none has the number {}", next);
    ++next;
  }
  return "";
}

}  // namespace

bool is_complete(const Entries& entries) {
  Entries copy = entries;
  return sort_and_check(copy).empty();
}

Names in_order(Entries entries) {
  const std::string fault = sort_and_check(entries);
  require(fault.empty(),
          "the labels are numbered, but {}; number each class once, or give the labels in order as "
          "a JSON list",
          fault);
  Names names;
  for (Entry& entry : entries) names.push_back(std::move(entry.name));
  return names;
}

Names by_either_column(const Names& left, const Names& right, bool left_is_likelier) {
  const Entries by_left = entries_of(left, right);
  const Entries by_right = entries_of(right, left);
  if (!is_complete(by_right)) return in_order(by_left);
  if (!is_complete(by_left) || in_order(by_left) == in_order(by_right)) return in_order(by_right);
  const auto has_zero = [](const Entries& entries) {
    return std::ranges::count(entries, 0, &Entry::number) > 0;
  };
  const bool starts_alike = has_zero(by_left) == has_zero(by_right);
  if (!starts_alike && has_zero(by_left)) return in_order(by_left);
  require(starts_alike == left_is_likelier,
          "it pairs numbers with numbers, and either could be the labels; give the labels in order "
          "as a JSON list");
  return in_order(left_is_likelier ? by_left : by_right);
}

Entries entries_of(const Names& numbers, const Names& names) {
  Entries entries;
  for (size_t i = 0; i < names.size(); ++i)
    entries.push_back({as_number(numbers[i]).value_or(0), names[i]});
  return entries;
}

bool are_numbers(const Names& words) {
  return std::ranges::all_of(words,
                             [](const std::string& word) { return as_number(word).has_value(); });
}

bool are_consecutive(const Names& words) {
  const auto is_jump = [](const std::string& word, const std::string& next) {
    return as_number(word).value_or(0) + 1 != as_number(next);
  };
  return are_numbers(words) && std::ranges::adjacent_find(words, is_jump) == words.end();
}

std::optional<int64_t> as_number(std::string_view word) {
  static const RE2 decimal(R"((\d+(?:\.\d*)?(?:[eE]\+?\d+)?))");
  double number = 0;
  const bool is_whole = RE2::FullMatch(std::string(word), decimal, &number) && number < 0x1p53 &&
                        number == std::floor(number);
  return is_whole ? std::optional(static_cast<int64_t>(number)) : std::nullopt;
}

bool is_synset(std::string_view word) {
  return word.size() == 9 && word.front() == 'n' && as_number(word.substr(1));
}

}  // namespace pippin::labels
