#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/lists.h"
#include "base/words.h"
#include "data/labels/forms.h"

namespace pippin::labels {
namespace {

using Row = std::vector<std::string>;
using Rows = std::vector<Row>;

/// The likeliest first.
constexpr std::array kLabelHeadings{"displayname", "classname", "labelname",  "name",
                                    "label",       "class",     "category",   "names",
                                    "labels",      "classes",   "description"};
/// Numbers under these tell how common a class is, and nothing of its index.
constexpr std::array kCountHeadings{"count",     "counts",  "freq",    "frequency",
                                    "total",     "support", "samples", "images",
                                    "instances", "size",    "weight"};
/// How many rows may come before the table, as a title or a note.
constexpr int64_t kMaxPreamble = 5;

/// RFC 4180, with any delimiter and any blanks around a cell. A quote that does not enclose a whole
/// cell is part of it. Without empty rows, and without empty cells at a row's end.
Rows parse_csv(re2::StringPiece text, char delimiter) {
  const RE2 cell(
      fmt::format(R"re((?: *("(?:[^"]|"")*") *|([^{0}\r\n]*))([{0}\r\n]|$))re", delimiter));
  static const RE2 doubled_quote(R"("")");
  Rows rows(1);
  std::string quoted;
  std::string bare;
  std::string end;
  while (!text.empty() && RE2::Consume(&text, cell, &quoted, &bare, &end)) {
    std::string content = quoted.empty() ? trimmed(bare) : quoted.substr(1, quoted.size() - 2);
    if (!quoted.empty()) RE2::GlobalReplace(&content, doubled_quote, "\"");
    rows.back().push_back(std::move(content));
    if (!end.starts_with(delimiter)) rows.emplace_back();
  }
  for (Row& row : rows) {
    while (!row.empty() && row.back().empty()) row.pop_back();
  }
  std::erase(rows, Row());
  return rows;
}

Names column(const Rows& rows, size_t index) {
  Names cells;
  for (const Row& row : rows) {
    const std::string cell = index < row.size() ? row[index] : "";
    cells.push_back(cell == " " ? cell : trimmed(cell));
  }
  return cells;
}

bool is_number(const std::string& cell) { return as_number(cell).has_value(); }

/// "Class Name" and "class_name" are both "classname".
std::string heading_of(const std::string& cell) {
  std::string letters;
  for (const unsigned char c : cell) {
    if (std::isalpha(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

bool heads_indices(const std::string& heading) {
  constexpr std::array kEndings{"id", "index", "idx", "number"};
  const auto ends_it = [&](const char* ending) { return heading.ends_with(ending); };
  return std::ranges::any_of(kEndings, ends_it) || contains(kLabelHeadings, heading);
}

/// The column of labels, in the order that the columns of indices give, or else in that of the
/// rows.
Names ordered_by_numbers(const Row& header, const Rows& rows, size_t label_column) {
  const Names names = column(rows, label_column);
  std::optional<Names> ordered;
  std::optional<Entries> faulty;
  std::string ordering_heading;
  bool has_indices = false;
  for (size_t i = 0; i < header.size(); ++i) {
    const std::string heading = heading_of(header[i]);
    if (i == label_column || contains(kCountHeadings, heading) || !are_numbers(column(rows, i)))
      continue;
    const Entries entries = entries_of(column(rows, i), names);
    const bool is_index = i == 0 || heads_indices(heading);
    if (is_complete(entries)) {
      require(!ordered || ordered == in_order(entries),
              "'{}' and an earlier column number the labels differently; keep one", header[i]);
      ordered = in_order(entries);
      ordering_heading = header[i];
      has_indices = has_indices || is_index;
    } else if (is_index) {
      faulty = entries;
    }
  }
  if (!ordered) return faulty ? in_order(*faulty) : names;
  require(has_indices || ordered == names,
          "the column '{}' may or may not number the labels; call it 'id' if it does, or remove it",
          ordering_heading);
  return *ordered;
}

std::optional<Reading> under_header(const Row& header, const Rows& rows) {
  // Labels may be numbers, but any column of text is likelier to hold them.
  const bool has_text = std::ranges::any_of(
      iota(0, std::ssize(header)), [&](int64_t i) { return !are_numbers(column(rows, i)); });
  for (const char* heading : kLabelHeadings) {
    for (size_t i = 0; i < header.size(); ++i) {
      if (heading_of(header[i]) != heading || (has_text && are_numbers(column(rows, i)))) continue;
      for (const Row& row : rows) {
        require(row.size() <= header.size(),
                "the row '{}' has more cells than the header; put its label in quotes", join(row));
      }
      return Reading{ordered_by_numbers(header, rows, i),
                     fmt::format("the column '{}' of a table", header[i])};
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
  if (has_width(2) && are_numbers(numbers) && are_numbers(column(rows, 1)))
    return by_either_column(numbers, column(rows, 1), are_consecutive(numbers));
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

std::optional<Reading> read_rows(const Rows& rows, char delimiter, size_t least_width) {
  if (rows.size() == 1 && rows.front().size() > 1)
    return Reading{rows.front(), "one row of labels"};
  for (int64_t skipped = 0; skipped <= kMaxPreamble && skipped + 1 < std::ssize(rows); ++skipped) {
    const Row& first = rows[skipped];
    // pandas heads its index with nothing, and a column that has no name with 0.
    if (first.size() < least_width || first == Row{"", "0"}) continue;
    if (std::ranges::any_of(first, is_number)) {
      const std::optional<Names> names = without_header(sublist(rows, skipped), delimiter);
      if (!names) break;
      return Reading{*names, "a table of numbers and labels"};
    }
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

std::optional<Reading> read_table(const std::string& text, std::string_view extension) {
  for (const char delimiter : {'\t', ';', '|', ','}) {
    if (text.find(delimiter) == std::string::npos) continue;
    std::optional<Reading> reading = read_rows(parse_csv(text, delimiter), delimiter, 2);
    if (!reading) continue;
    const auto unnamed = std::ranges::find(reading->names, "");
    require(unnamed == reading->names.end(), "class {} has no label",
            unnamed - reading->names.begin());
    return reading;
  }
  if (extension != ".csv") return std::nullopt;
  // Only the file's name tells a single column, with its header and quotes, from a plain list.
  const Rows rows = parse_csv(text, ',');
  if (std::ranges::any_of(rows, [](const Row& row) { return row.size() > 1; })) return std::nullopt;
  if (auto names = read_rows(rows, ',', 1)) return names;
  if (text.find('"') == std::string::npos) return std::nullopt;
  return Reading{column(rows, 0), "a table of one column"};
}

}  // namespace pippin::labels
