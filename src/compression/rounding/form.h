#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pippin {

/// How one tensor of weights is stored. Its rows are its positions along the first axis.
struct WeightForm {
  enum class Kind : uint8_t { kFloats, kIntegers, kPalette };

  Kind kind = Kind::kFloats;
  int bits = 0;
  /// Of integers: the input channels that share a scale. With 0, or if they do not divide so, a row
  /// does.
  int64_t block = 0;
  bool is_asymmetric = false;
  /// Of a palette: the rows that share a table. With 0, or if they do not divide so, all do.
  int64_t group = 0;
  /// Of a palette: the layer's results are multiplied by a scale for each row.
  bool is_scaled = false;
  /// Of a scaled palette: the layer's inputs are rotated first, as rotation.h has it.
  bool is_rotated = false;

  bool operator==(const WeightForm& other) const = default;
};

/// Why a scaled palette has a scale for each column too, if it has.
enum class ColumnScales : uint8_t {
  kNone,
  kForInputs,    ///< Columns that meet large inputs get finer steps.
  kForOutliers,  ///< An embedding's commonest rows are huge in a few columns.
};

/// From a name and its modifiers, such as "int4:block64:asymmetric", "palette3:scaled" or "none".
WeightForm weight_form_named(std::string_view text);
std::string to_string(const WeightForm& form);

}  // namespace pippin
