// What the forms of label file have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pippin::labels {

/// In the order of the classes.
using Names = std::vector<std::string>;

struct Entry {
  int64_t number;
  std::string name;
};
using Entries = std::vector<Entry>;

/// Whether the numbers count up from 0 or from 1, in any order.
bool is_complete(const Entries& entries);
/// Fails, naming the number that is missing or repeated, unless the entries are complete.
Names in_order(Entries entries);

/// From two columns of numbers, either of which may be the labels. The indices are the column that
/// is complete, or else the one that counts from 0, or else `left` if `left_is_likelier`.
Names by_either_column(const Names& left, const Names& right, bool left_is_likelier);
/// `numbers` are all whole numbers.
Entries entries_of(const Names& numbers, const Names& names);
bool are_numbers(const Names& words);
/// Whether they are numbers that rise by one from each to the next.
bool are_consecutive(const Names& words);

/// Nothing unless `word` is a whole number, such as 7 or, from a spreadsheet, 7.0.
std::optional<int64_t> as_number(std::string_view word);
/// Whether it names a WordNet synset, as n01440764 does.
bool is_synset(std::string_view word);

}  // namespace pippin::labels
