// Ops on strings, which are UTF-8.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// Each string of x followed by that of y, which has the same shape.
struct JoinText {
  static constexpr std::string_view kName = "join_text";
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value y) const;
};

/// The pieces of each string along a new last axis, filled up with empty ones, and their number.
struct SplitText {
  static constexpr std::string_view kName = "split_text";
  std::string delimiter;   ///< If empty, any run of spaces.
  int64_t most_cuts = -1;  ///< Negative for no limit.
  static auto fields() {
    return std::tuple{Field{"delimiter", &SplitText::delimiter},
                      Field{"most_cuts", &SplitText::most_cuts}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(Value x) const;
};

/// Whether each whole string matches a pattern in RE2's syntax.
struct MatchText {
  static constexpr std::string_view kName = "match_text";
  std::string pattern;
  static auto fields() { return std::tuple{Field{"pattern", &MatchText::pattern}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
};

/// Text that is not ASCII is refused when it is met, as its cases depend on a locale.
struct ChangeCase {
  static constexpr std::string_view kName = "change_case";
  enum class Kind : uint8_t { kLower, kUpper };
  Kind kind;
  static auto fields() { return std::tuple{Field{"kind", &ChangeCase::kind}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
};

}  // namespace pippin
