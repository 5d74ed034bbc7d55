// Figures, and the bars that they are held to.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pippin {

/// policy.cc has a row for each, with its bars.
enum class Measure : uint8_t {
  kEquality,  ///< Of shapes, integers and strings, and of where NaN is.
  kSnr,
  kDivergence,
  kChangedLabels,
  kMissedDetections,
  kOverlap,
  kCosine,
  kPixelError,
  kSpectralDistance,
  kSameTopLabel,
  kSourcePerplexity,
  kPerplexity,
};

/// What follows when a figure misses its bar.
enum class Weight : uint8_t {
  kDecides,  ///< The models differ.
  kProxy,    ///< It only stands in for the task's own measure, so the result is inconclusive.
  kInforms,  ///< Nothing: it has no bar.
};

/// A sum towards a figure. The readings of several runs add up.
struct Reading {
  Measure measure;
  double distance;  ///< From what equal models give.
  double count;
  Weight weight = Weight::kDecides;
  std::string where = {};
};
using Readings = std::vector<Reading>;

void add_readings(Readings& total, const Readings& more);

/// It cannot be changed once it is made.
class Verdict {
 public:
  Verdict(Measure measure, double figure, double bar, std::string where = {},
          Weight weight = Weight::kDecides)
      : measure_(measure), weight_(weight), figure_(figure), bar_(bar), where_(std::move(where)) {}
  /// For what is no matter of degree.
  static Verdict unequal(std::string problem) {
    return {Measure::kEquality, 1, 0, std::move(problem)};
  }

  Measure measure() const { return measure_; }
  Weight weight() const { return weight_; }
  double figure() const { return figure_; }
  double bar() const { return bar_; }
  /// The part of the output that it is about, if not the whole.
  const std::string& where() const { return where_; }

  /// The power of the error, over the most that the bar allows. Errors from different causes add up
  /// in it.
  double strain() const;
  bool passes() const { return strain() <= 1; }

 private:
  Measure measure_;
  Weight weight_;
  double figure_;
  double bar_;
  std::string where_;
};

/// Such as "divergence 0.0021 (at most 0.5)".
std::string to_string(const Verdict& verdict);

}  // namespace pippin
