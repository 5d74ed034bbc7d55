#include "api/given.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/words.h"

namespace pippin {
namespace {

constexpr double kLargestCount = 0x1p53;

SizeRange checked(SizeRange size) {
  require(size.lowest >= 0 && size.highest <= Dim::kUnbounded, "a size is from 0 to {}",
          Dim::kUnbounded);
  require(size.lowest <= size.highest, "the range {}..{} runs backward", size.lowest, size.highest);
  return size;
}

/// "8" or "1..256"
SizeRange parse_size(const std::string& text) {
  Ints bounds;
  for (const std::string& digits : split_text(text, "..")) {
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, bounds.emplace_back());
    require(error == std::errc() && stop == end && bounds.back() >= 0 &&
                bounds.back() <= Dim::kUnbounded && bounds.size() <= 2,
            "'{}' is not a size; write one as 8 or as a range 1..256", text);
  }
  return checked({bounds.front(), bounds.back()});
}

}  // namespace

const std::string& Given::text() const {
  require(is_text(), "expected text");
  return std::get<std::string>(value);
}

const Tensor& Given::tensor() const {
  require(std::holds_alternative<Tensor>(value), "expected an array");
  return std::get<Tensor>(value);
}

std::vector<double> Given::numbers() const {
  if (is_text()) return parse_numbers(text());
  require(tensor().dtype() != DType::kString && tensor().size() > 0, "expected numbers");
  const std::vector<double> all = tensor().to_doubles();
  require(std::ranges::all_of(all, [](double x) { return std::isfinite(x); }),
          "expected finite numbers");
  return all;
}

double Given::number() const {
  char* end = nullptr;
  const double found = is_text() ? std::strtod(text().c_str(), &end) : tensor().item();
  require(!std::isnan(found) && (!is_text() || (!text().empty() && *end == '\0')),
          "expected a number");
  return found;
}

Ints Given::counts() const {
  Ints all;
  for (const double found : numbers()) {
    require(1 <= found && found <= kLargestCount && found == std::floor(found),
            "expected a whole number from 1 on");
    all.push_back(static_cast<int64_t>(found));
  }
  return all;
}

int64_t Given::count() const {
  require(counts().size() == 1, "expected one number");
  return counts().front();
}

int64_t Given::bytes() const {
  if (!is_text()) return count();
  char* end = nullptr;
  const double amount = std::strtod(text().c_str(), &end);
  std::string unit = end;
  std::erase(unit, ' ');
  const double factor = Given{.value = unit.empty() ? "b" : unit}.one_of<double>({{"B", 1},
                                                                                  {"kB", 1e3},
                                                                                  {"MB", 1e6},
                                                                                  {"GB", 1e9},
                                                                                  {"KiB", 0x1p10},
                                                                                  {"MiB", 0x1p20},
                                                                                  {"GiB", 0x1p30}});
  require(1 <= amount * factor && amount * factor <= kLargestCount, "expected a size such as 77MB");
  return static_cast<int64_t>(amount * factor + 1e-3);
}

std::pair<double, double> Given::bounds() const {
  const std::vector<double> ends =
      is_text() ? parse_numbers(join(split_text(text(), ".."), ",")) : numbers();
  require(ends.size() == 2 && ends[0] <= ends[1], "expected a range such as 0..255");
  return {ends[0], ends[1]};
}

std::vector<ShapeRange> Given::shapes() const {
  std::vector<ShapeRange> all;
  if (is_text()) {
    for (const std::string& alternative : split_text(lower_case(text()), ",")) {
      ShapeRange& shape = all.emplace_back();
      for (const std::string& size : split_text(alternative, "x")) {
        if (!text().empty()) shape.push_back(parse_size(size));
      }
    }
    return all;
  }
  require(tensor().rank() == 3 && tensor().dim(0) > 0 && tensor().dim(2) == 2, "expected shapes");
  const Ints ends = tensor().to_ints();
  all.resize(tensor().dim(0));
  for (size_t i = 0; i < ends.size(); i += 2)
    all[i / 2 / tensor().dim(1)].push_back(checked({ends[i], ends[i + 1]}));
  return all;
}

size_t Given::index_among(const std::vector<std::string_view>& words) const {
  const size_t index = std::ranges::find(words, lower_case(text()), lower_case) - words.begin();
  require(index < words.size(), "expected one of {}, not '{}'", join(words), text());
  return index;
}

}  // namespace pippin
