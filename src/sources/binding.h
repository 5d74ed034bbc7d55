// Values that make an input a constant.
#pragma once

#include "ir/model.h"

namespace pippin {

struct Binding {
  Tensor values;
  /// A list takes the input's shape, and one number fills it. An array brings its own.
  bool is_list;

  /// From numbers, true and false, joined by commas. That is also how a list is recorded.
  static Binding of_list(const std::string& text);
  std::string list_text() const;

  Tensor value_for(const Port& port) const;
};

}  // namespace pippin
