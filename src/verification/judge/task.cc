#include "verification/judge/task.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/format.h"
#include "base/lists.h"
#include "base/words.h"
#include "verification/judge/compare.h"

namespace pippin {
namespace {

using Row = std::span<const double>;

constexpr double kRuinousDivergence = 0.5;
constexpr double kRuinousLabelShare = 0.5;
/// A shorter row of unnamed numbers is as likely a box or a regression.
constexpr int64_t kFewestUnnamedClasses = 10;
constexpr double kLargestUsualLogit = 50;
constexpr double kSmallestProbability = 1e-7;

double dot(Row a, Row b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

bool sums_to_one(Row row) {
  return std::ranges::min(row) >= 0 && std::abs(std::reduce(row.begin(), row.end()) - 1) < 0.02;
}

bool looks_like_logits(const std::string& name, Row row, bool is_one_row_an_example) {
  if (mentions(name, {"logit"})) return true;
  if (mentions(name, {"embed", "feat", "hidden", "pool", "box", "landmark", "state"})) return false;
  const bool is_unit_vector = std::abs(dot(row, row) - 1) < 0.01;
  return is_one_row_an_example && std::ssize(row) >= kFewestUnnamedClasses && !is_unit_vector &&
         std::ranges::max(row) < kLargestUsualLogit;
}

std::vector<double> log_probabilities(Row row, bool are_probabilities) {
  std::vector<double> logs(row.begin(), row.end());
  if (are_probabilities) {
    for (double& value : logs) value = std::log(std::max(value, kSmallestProbability));
  }
  const double peak = std::ranges::max(logs);
  double sum = 0;
  for (const double value : logs) sum += std::exp(value - peak);
  const double total = peak + std::log(sum);
  for (double& value : logs) value -= total;
  return logs;
}

double divergence(Row want, Row got, bool are_probabilities) {
  const std::vector<double> p = log_probabilities(want, are_probabilities);
  const std::vector<double> q = log_probabilities(got, are_probabilities);
  double sum = 0;
  for (size_t i = 0; i < p.size(); ++i) {
    if (std::isfinite(p[i])) sum += std::exp(p[i]) * (p[i] - q[i]);
  }
  return std::max(sum, 0.0);
}

int64_t best_of(Row row) { return std::ranges::max_element(row) - row.begin(); }

}  // namespace

void TaskTally::Mean::add(double value) {
  if (std::isnan(value)) return;
  sum += value;
  ++count;
}

std::optional<double> TaskTally::Mean::value() const {
  if (count == 0) return {};
  return sum / static_cast<double>(count);
}

void TaskTally::add_labels(const Tensor& want, const Tensor& got) {
  const auto count_equal = [&](const auto& expected, const auto& actual) {
    for (size_t i = 0; i < expected.size(); ++i)
      same_top_label_.add(expected[i] == actual[i] ? 1 : 0);
  };
  if (want.dtype() == DType::kString) return count_equal(want.to_strings(), got.to_strings());
  count_equal(want.to_doubles(), got.to_doubles());
}

void TaskTally::add(const Tensor& want, const Tensor& got) {
  if (want.size() != got.size() || want.size() == 0) return;
  if (is_label_) return add_labels(want, got);
  const Shape sizes = without_ones(want.shape());
  if (!is_float(want.dtype()) || sizes.empty()) return;
  const bool has_rows = sizes.size() <= 2 || mentions(name_, {"logit", "hidden"});
  const int64_t width = has_rows ? sizes.back() : want.size();
  const std::vector<double> expected = want.to_doubles();
  const std::vector<double> actual = got.to_doubles();
  for (int64_t start = 0; start < want.size(); start += width) {
    const Row a = Row(expected).subspan(start, width);
    const Row b = Row(actual).subspan(start, width);
    cosine_.add(dot(a, b) / std::sqrt(dot(a, a) * dot(b, b)));
    const bool are_probabilities = sums_to_one(a);
    if (!has_rows || !(are_probabilities || looks_like_logits(name_, a, want.rank() <= 2)))
      continue;
    same_top_label_.add(best_of(a) == best_of(b) ? 1 : 0);
    divergence_.add(divergence(a, b, are_probabilities));
  }
}

TaskLoss TaskTally::loss() const {
  return {name_, std::max(cosine_.count, same_top_label_.count), cosine_.value(),
          same_top_label_.value(), divergence_.value()};
}

std::string ruin_of(const TaskLoss& loss) {
  if (loss.divergence > kRuinousDivergence)
    return fmt::format("the predictions diverge by more than {:g}", kRuinousDivergence);
  if (!loss.divergence && loss.same_top_label.value_or(1) < kRuinousLabelShare)
    return "most labels differ";
  return {};
}

}  // namespace pippin
