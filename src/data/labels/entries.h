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

/// Nothing unless `word` is a whole number, such as 7 or, from a spreadsheet, 7.0.
std::optional<int64_t> as_number(std::string_view word);
/// Whether it names a WordNet synset, as n01440764 does.
bool is_synset(std::string_view word);
std::string trimmed(std::string_view text);

}  // namespace pippin::labels
