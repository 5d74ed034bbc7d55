#include "verification/judge/verdict.h"

#include <algorithm>
#include <cmath>

#include "verification/judge/policy.h"

namespace pippin {

void add_readings(Readings& total, const Readings& more) {
  for (const Reading& reading : more) {
    const auto same = std::ranges::find_if(total, [&](const Reading& known) {
      return known.measure == reading.measure && known.where == reading.where &&
             known.weight == reading.weight;
    });
    if (same == total.end()) {
      total.push_back(reading);
      continue;
    }
    same->distance += reading.distance;
    same->count += reading.count;
  }
}

double Verdict::strain() const {
  if (weight_ == Weight::kInforms) return 0;
  if (std::isnan(figure_)) return INFINITY;
  if (measure_ == Measure::kEquality) return figure_ > 0 ? INFINITY : 0;
  if (measure_ == Measure::kSnr)
    return figure_ == INFINITY ? 0 : std::pow(10, (bar_ - figure_) / 10);
  const MeasureRow& row = row_of(measure_);
  return std::pow(std::abs((figure_ - row.ideal) / (bar_ - row.ideal)), row.exponent);
}

std::string to_string(const Verdict& verdict) {
  if (verdict.measure() == Measure::kEquality) return verdict.passes() ? "equal" : verdict.where();
  const MeasureRow& row = row_of(verdict.measure());
  const auto shown = [&](double number) {
    return fmt::format(fmt::runtime(row.format), row.format.ends_with('%') ? 100 * number : number);
  };
  std::string text = fmt::format("{} {}", row.words, shown(verdict.figure()));
  if (!verdict.where().empty()) text += " " + verdict.where();
  if (verdict.weight() == Weight::kInforms) return text;
  return fmt::format("{} ({} {})", text, row.ideal > 0 ? "at least" : "at most",
                     shown(verdict.bar()));
}

}  // namespace pippin
