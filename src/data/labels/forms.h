// The forms of label file. A reader gives nothing if the text is not in its form, and fails if the
// text is in its form but faulty or ambiguous. `extension` is the file's, in lower case.
#pragma once

#include "data/labels/entries.h"

namespace pippin::labels {

struct Reading {
  Names names;
  std::string form;  ///< As in "read as ...".
};

/// JSON, YAML or a Python literal: a list, a map between numbers and names, or a model's
/// configuration that holds one.
std::optional<Reading> read_document(const std::string& text, std::string_view extension);

/// CSV, with a header or with a column of numbers.
std::optional<Reading> read_table(const std::string& text, std::string_view extension);

/// A label on each line, perhaps with a number or a synset. Any text is in this form.
Reading read_lines(std::string_view text);

}  // namespace pippin::labels
