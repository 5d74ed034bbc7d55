#include "compression/rounding/form.h"

#include <charconv>

#include "base/lists.h"
#include "base/words.h"

namespace pippin {
namespace {

using Kind = WeightForm::Kind;

constexpr int64_t kUsualBlock = 32;

/// The positive number that follows the prefix and ends the word, or else 0.
int number_after(std::string_view prefix, std::string_view word) {
  int number = 0;
  if (!word.starts_with(prefix)) return 0;
  const char* end = word.data() + word.size();
  return std::from_chars(word.data() + prefix.size(), end, number).ptr == end ? std::max(number, 0)
                                                                              : 0;
}

WeightForm plain_form(const std::string& name) {
  if (name == "none") return {};
  if (name == "int8") return {Kind::kIntegers, 8};
  if (name == "int4") return {Kind::kIntegers, 4, kUsualBlock};
  const int bits = number_after("palette", name);
  require(contains(Ints{1, 2, 3, 4, 6, 8}, bits),
          "weights are auto, none, int8, int4, or palette1, 2, 3, 4, 6 or 8, not '{}'", name);
  return {Kind::kPalette, bits};
}

void modify(WeightForm& form, const std::string& word) {
  if (form.kind == Kind::kIntegers && word == "asymmetric") {
    form.is_asymmetric = true;
  } else if (form.kind == Kind::kIntegers &&
             (word == "channel" || number_after("block", word) > 0)) {
    form.block = number_after("block", word);
  } else if (form.kind == Kind::kPalette && word == "scaled") {
    form.is_scaled = true;
  } else if (form.kind == Kind::kPalette && word == "rotated") {
    form.is_scaled = form.is_rotated = true;
  } else if (form.kind == Kind::kPalette && number_after("group", word) > 0) {
    form.group = number_after("group", word);
  } else {
    fail(
        "integers take :channel, :block64 or :asymmetric, and palettes :group16, :scaled or "
        ":rotated, not ':{}'",
        word);
  }
}

}  // namespace

WeightForm weight_form_named(std::string_view text) {
  const std::vector<std::string> words = split_text(lower_case(text), ":");
  WeightForm form = plain_form(words.front());
  for (const std::string& word : sublist(words, 1)) modify(form, word);
  require(!form.is_scaled || form.group == 0, "a palette has either groups or scales");
  return form;
}

std::string to_string(const WeightForm& form) {
  if (form.kind == Kind::kFloats) return "none";
  std::string text =
      fmt::format("{}{}", form.kind == Kind::kPalette ? "palette" : "int", form.bits);
  if (form.block != plain_form(text).block)
    text += form.block == 0 ? ":channel" : fmt::format(":block{}", form.block);
  if (form.is_asymmetric) text += ":asymmetric";
  if (form.group > 0) text += fmt::format(":group{}", form.group);
  if (form.is_rotated) return text + ":rotated";
  return form.is_scaled ? text + ":scaled" : text;
}

}  // namespace pippin
