#pragma once

#include "steps/arguments.h"
#include "steps/detection.h"

namespace pippin::steps {

/// What a step works on.
struct Operands : Arguments {
  Values values;
  /// What the steps before the model did to its picture.
  std::vector<Reframing> history;
  /// The model's inputs that tell which positions count.
  std::vector<std::pair<Port, Value>> masks = {};
  /// The height and the width of the model's picture. Empty if it has none.
  Dims picture = {};

  Value x() const { return values.front(); }
};

/// One kind of step.
struct Kind {
  static constexpr size_t kAnyNumber = 0;

  std::string_view name;
  std::vector<std::string_view> parameters;
  Values (*apply)(const Operands& given);
  /// For a step from one value to one: the type that it needs in order to give `result`, if the
  /// arguments tell. `input` names any size that it leaves free.
  Type (*needs)(const Arguments& given, const Type& result, const std::string& input) = nullptr;
  /// Names for its results. Without them, each result keeps the name of what it was made from.
  std::vector<std::string_view> results = {};
  size_t input_count = 1;
  Reframing::Kind reframes = Reframing::Kind::kNone;
  /// Whether it takes further values that are named. Their results come last, and keep their names.
  bool takes_more = false;
  /// What its first result is known to hold.
  Meaning meaning = Meaning::kTensor;
};

/// Fails, listing the steps that there are, if none has the name.
const Kind& kind_named(std::string_view name);

}  // namespace pippin::steps
