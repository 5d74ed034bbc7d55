#include <csv.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/lists.h"
#include "data/labels/forms.h"

namespace pippin::labels {
namespace {

using Row = std::vector<std::string>;
using Rows = std::vector<Row>;

/// The likeliest first.
constexpr std::array kLabelHeadings{"displayname", "classname", "labelname",  "name",
                                    "label",       "class",     "category",   "names",
                                    "labels",      "classes",   "description"};
/// How many rows may come before the table, as a title or a note.
constexpr int64_t kMaxPreamble = 5;

/// Without empty rows, and without empty cells at a row's end.
Rows parse_csv(const std::string& text, char delimiter) {
  const auto add_cell = [](void* cell, size_t size, void* rows) {
    const std::string_view content(static_cast<const char*>(cell), size);
    static_cast<Rows*>(rows)->back().emplace_back(content);
  };
  const auto end_row = [](int /*terminator*/, void* rows) {
    static_cast<Rows*>(rows)->emplace_back();
  };
  Rows rows(1);
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, delimiter);
  csv_parse(&parser, text.data(), text.size(), add_cell, end_row, &rows);
  csv_fini(&parser, add_cell, end_row, &rows);
  csv_free(&parser);
  for (Row& row : rows) {
    while (!row.empty() && row.back().empty()) row.pop_back();
  }
  std::erase(rows, Row());
  return rows;
}

Names column(const Rows& rows, size_t index) {
  Names cells;
  for (const Row& row : rows) cells.push_back(index < row.size() ? trimmed(row[index]) : "");
  return cells;
}

bool is_number(const std::string& cell) { return as_number(cell).has_value(); }
bool are_numbers(const Names& cells) { return std::ranges::all_of(cells, is_number); }

Entries entries_of(const Names& numbers, const Names& names) {
  Entries entries;
  for (size_t i = 0; i < names.size(); ++i)
    entries.push_back({as_number(numbers[i]).value_or(0), names[i]});
  return entries;
}

/// "Class Name" and "class_name" are both "classname".
std::string heading_of(const std::string& cell) {
  std::string letters;
  for (const unsigned char c : cell) {
    if (std::isalpha(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

/// The order that the columns of numbers give, or without any that of the rows.
Names ordered_by_numbers(const Row& header, const Rows& rows, const Names& names) {
  std::optional<Names> ordered;
  std::optional<Entries> faulty;
  for (size_t i = 0; i < header.size(); ++i) {
    if (!are_numbers(column(rows, i))) continue;
    const Entries entries = entries_of(column(rows, i), names);
    if (is_complete(entries)) {
      require(!ordered || ordered == in_order(entries),
              "'{}' and an earlier column number the labels differently; keep one", header[i]);
      ordered = in_order(entries);
    } else if (const std::string heading = heading_of(header[i]);
               heading.ends_with("id") || heading.ends_with("index") || i == 0) {
      faulty = entries;
    }
  }
  if (ordered) return *ordered;
  return faulty ? in_order(*faulty) : names;
}

std::optional<Names> under_header(const Row& header, const Rows& rows) {
  for (const char* heading : kLabelHeadings) {
    for (size_t i = 0; i < header.size(); ++i) {
      if (heading_of(header[i]) != heading || are_numbers(column(rows, i))) continue;
      for (const Row& row : rows) {
        require(row.size() <= header.size(),
                "the row '{}' has more cells than the header; put its label in quotes", join(row));
      }
      return ordered_by_numbers(header, rows, column(rows, i));
    }
  }
  return std::nullopt;
}

/// Rows of a number and a label, either way round, perhaps with a synset.
std::optional<Names> without_header(Rows rows, char delimiter) {
  for (Row& row : rows) {
    if (row.size() > 1) std::erase_if(row, is_synset);
  }
  const auto has_width = [&](size_t width) {
    return std::ranges::all_of(rows, [&](const Row& row) { return row.size() == width; });
  };
  if (has_width(2) && !are_numbers(column(rows, 0)) && are_numbers(column(rows, 1)))
    return in_order(entries_of(column(rows, 1), column(rows, 0)));
  const Names numbers = column(rows, 0);
  if (2 * std::ranges::count_if(numbers, is_number) <= std::ssize(rows) || has_width(1))
    return std::nullopt;
  for (size_t i = 0; i < rows.size(); ++i) {
    require(is_number(numbers[i]), "most labels are numbered, but '{}' is not; number all of them",
            join(rows[i]));
  }
  require(has_width(2) || !has_width(rows.front().size()),
          "it has {} columns; add a header that calls one of them 'label'", rows.front().size());
  // ImageNet's labels have commas of their own, and often no quotes.
  Names names;
  for (const Row& row : rows) names.push_back(join(sublist(row, 1), fmt::format("{} ", delimiter)));
  return in_order(entries_of(numbers, names));
}

std::optional<Names> read_rows(const Rows& rows, char delimiter, size_t least_width) {
  if (rows.size() == 1 && rows.front().size() > 1) return rows.front();
  for (int64_t skipped = 0; skipped <= kMaxPreamble && skipped + 1 < std::ssize(rows); ++skipped) {
    const Row& first = rows[skipped];
    if (first.size() < least_width) continue;
    if (std::ranges::any_of(first, is_number))
      return without_header(sublist(rows, skipped), delimiter);
    const Rows body = sublist(rows, skipped + 1);
    // In a list of phrases, a comma here and there does not make columns.
    const auto is_split = [&](const Row& row) { return row.size() >= least_width; };
    if (2 * std::ranges::count_if(body, is_split) <= std::ssize(body)) break;
    if (auto names = under_header(first, body)) return names;
    if (least_width == 1) break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Names> read_table(const std::string& text, std::string_view extension) {
  for (const char delimiter : {'\t', ';', '|', ','}) {
    if (auto names = read_rows(parse_csv(text, delimiter), delimiter, 2)) return names;
  }
  if (extension != ".csv") return std::nullopt;
  // Only the file's name tells a single column, with its header and quotes, from a plain list.
  const Rows rows = parse_csv(text, ',');
  if (std::ranges::any_of(rows, [](const Row& row) { return row.size() > 1; })) return std::nullopt;
  if (auto names = read_rows(rows, ',', 1)) return names;
  return text.find('"') == std::string::npos ? std::nullopt : std::optional(column(rows, 0));
}

}  // namespace pippin::labels
