#include "verification/judge/detections.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"

namespace pippin {
namespace {

using Numbers = std::vector<double>;

/// Suppression keeps either of two neighbours whose scores tie. They overlap at least so much.
constexpr double kNeighbour = 0.2;
constexpr int64_t kPackedWidth = 6;

struct Detection {
  int64_t row;
  int64_t example;
  std::array<double, 4> box;
  double score = 1;
  double label = 0;
};
using Detections = std::vector<Detection>;

/// The outputs that have an entry for each box, and what they hold.
struct Columns {
  size_t boxes;
  std::vector<size_t> all = {};
  std::optional<size_t> score = {};  ///< One number a box, or one a class.
  std::optional<size_t> label = {};
};

int64_t row_count(const Tensor& boxes) {
  return element_count(sublist(boxes.shape(), 0, boxes.rank() - 1));
}

bool has_rows_of(const Tensor& boxes, const Tensor& other) {
  const Shape rows = sublist(boxes.shape(), 0, boxes.rank() - 1);
  return other.dtype() != DType::kString && other.rank() >= std::ssize(rows) &&
         std::ranges::equal(rows, sublist(other.shape(), 0, std::ssize(rows)));
}

Columns columns_of(size_t boxes, const std::vector<OutputTraits>& traits, const OutputValues& want,
                   const OutputValues& got) {
  Columns columns{boxes};
  for (size_t i = 0; i < want.size(); ++i) {
    if (!traits[i].selection_floor && i != boxes) continue;
    if (!has_rows_of(want[boxes].tensor, want[i].tensor) ||
        !has_rows_of(got[boxes].tensor, got[i].tensor))
      continue;
    columns.all.push_back(i);
    if (i == boxes) continue;
    const Numbers values = chain(want[i].tensor.to_doubles(), got[i].tensor.to_doubles());
    const bool is_single =
        want[i].tensor.rank() < want[boxes].tensor.rank() || want[i].tensor.shape().back() == 1;
    const bool are_whole = std::ranges::all_of(values, [](double x) { return x == std::floor(x); });
    const bool are_shares = std::ranges::all_of(values, [](double x) { return 0 <= x && x <= 1; });
    if (is_single && are_whole && !columns.label) columns.label = i;
    const bool suits_scores =
        is_single || (are_shares && want[i].tensor.rank() == want[boxes].tensor.rank());
    if (!are_whole && suits_scores && (!columns.score || is_single)) columns.score = i;
  }
  return columns;
}

/// Without the rows that are padding.
Detections detections_in(const OutputValues& outputs, const Columns& columns) {
  const Tensor& tensor = outputs[columns.boxes].tensor;
  const Numbers boxes = tensor.to_doubles();
  const Numbers scores = columns.score ? outputs[*columns.score].tensor.to_doubles() : Numbers();
  const Numbers labels = columns.label ? outputs[*columns.label].tensor.to_doubles() : Numbers();
  const int64_t rows = row_count(tensor);
  const int64_t width = tensor.shape().back();
  Detections found;
  for (int64_t row = 0; row < rows; ++row) {
    const double* own = &boxes[row * width];
    Detection detection{row, row / tensor.shape().end()[-2], {own[0], own[1], own[2], own[3]}};
    if (width == kPackedWidth)
      std::tie(detection.score, detection.label) = std::pair(own[4], own[5]);
    if (!scores.empty()) {
      const int64_t classes = std::ssize(scores) / rows;
      const double* best =
          std::max_element(&scores[row * classes], &scores[row * classes] + classes);
      std::tie(detection.score, detection.label) = std::pair(*best, best - &scores[row * classes]);
    }
    if (!labels.empty()) detection.label = labels[row];
    if (!all_equal(detection.box, 0.0) && detection.score != 0) found.push_back(detection);
  }
  return found;
}

/// Boxes are two corners, unless some cannot be. Then they are a centre and a size.
void make_corners(Detections& want, Detections& got) {
  const auto has_corners = [](const Detection& d) {
    return d.box[0] <= d.box[2] && d.box[1] <= d.box[3];
  };
  if (10 * std::ranges::count_if(want, has_corners) >= 9 * std::ssize(want)) return;
  for (Detections* detections : {&want, &got}) {
    for (Detection& detection : *detections) {
      const auto [x, y, width, height] = detection.box;
      detection.box = {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
    }
  }
}

/// The intersection over the union. Boxes without an area overlap wholly if they all but coincide.
double overlap_of(const Detection& a, const Detection& b) {
  double extent = 0;
  for (const double coordinate : a.box) extent = std::max(extent, std::abs(coordinate));
  const double pad = 0.01 * extent + 1e-30;
  const auto side = [&](const Detection& d, int axis) {
    const auto [low, high] = std::minmax(d.box[axis], d.box[axis + 2]);
    return Interval{low - pad, high + pad};
  };
  double shared = 1;
  double first = 1;
  double second = 1;
  for (const int axis : {0, 1}) {
    const Interval p = side(a, axis);
    const Interval q = side(b, axis);
    shared *= std::max(std::min(p.highest, q.highest) - std::max(p.lowest, q.lowest), 0.0);
    first *= p.highest - p.lowest;
    second *= q.highest - q.lowest;
  }
  return a.box == b.box ? 1 : shared / (first + second - shared);
}

struct Match {
  double overlap;
  double score_gap;
  size_t want;
  size_t got;
};

/// Greedily, the closest first.
std::vector<Match> matches_between(const Detections& want, const Detections& got, double margin) {
  std::vector<Match> offers;
  for (size_t i = 0; i < want.size(); ++i) {
    for (size_t j = 0; j < got.size(); ++j) {
      if (want[i].example != got[j].example || want[i].label != got[j].label) continue;
      const Match offer{overlap_of(want[i], got[j]), std::abs(want[i].score - got[j].score), i, j};
      if (offer.overlap >= (offer.score_gap <= margin ? kNeighbour : kSameObject))
        offers.push_back(offer);
    }
  }
  std::ranges::stable_sort(offers, {},
                           [](const Match& offer) { return offer.score_gap - offer.overlap; });
  std::vector<bool> is_found(want.size());
  std::vector<bool> is_used(got.size());
  std::erase_if(offers, [&](const Match& offer) {
    if (is_found[offer.want] || is_used[offer.got]) return true;
    is_found[offer.want] = is_used[offer.got] = true;
    return false;
  });
  return offers;
}

/// Those of `own` that have no match, and that the other model cannot have cut by a last digit.
double count_unmatched(const Detections& own, const std::vector<Match>& matches,
                       size_t Match::*side, const Detections& others, bool others_are_full,
                       double floor, double margin) {
  const double cut = others_are_full && !others.empty()
                         ? std::ranges::min(others, {}, &Detection::score).score
                         : floor;
  std::vector<bool> is_matched(own.size());
  for (const Match& match : matches) is_matched[match.*side] = true;
  double count = 0;
  for (size_t i = 0; i < own.size(); ++i)
    count += !is_matched[i] && (own[i].score > cut + margin || own[i].score == 1) ? 1 : 0;
  return count;
}

/// `want`, with the rows of `got` that match it closely.
Tensor with_matched_rows(const Tensor& want, const Tensor& got, int64_t rows,
                         const std::vector<std::pair<int64_t, int64_t>>& pairs) {
  Numbers merged = want.to_doubles();
  const Numbers actual = got.to_doubles();
  const int64_t width = rows > 0 ? want.size() / rows : 0;
  for (const auto& [to, from] : pairs) {
    if ((from + 1) * width <= got.size())
      std::copy_n(&actual[from * width], width, &merged[to * width]);
  }
  return Tensor::of(want.shape(), merged).cast(want.dtype());
}

}  // namespace

Reading match_detections(size_t boxes, const std::vector<OutputTraits>& traits,
                         const Policy& policy, const OutputValues& want, OutputValues& got) {
  const Columns columns = columns_of(boxes, traits, want, got);
  Detections expected = detections_in(want, columns);
  Detections actual = detections_in(got, columns);
  make_corners(expected, actual);
  const double margin = policy.score_margin();
  const std::vector<Match> matches = matches_between(expected, actual, margin);

  const int64_t rows = row_count(want[boxes].tensor);
  const bool has_fixed_rows = want[boxes].tensor.shape() == got[boxes].tensor.shape();
  const double floor = traits[boxes].selection_floor.value_or(0);
  const double missed =
      count_unmatched(expected, matches, &Match::want, actual,
                      has_fixed_rows && std::ssize(actual) == rows, floor, margin);
  const double spurious =
      count_unmatched(actual, matches, &Match::got, expected,
                      has_fixed_rows && std::ssize(expected) == rows, floor, margin);

  std::vector<std::pair<int64_t, int64_t>> close;
  for (const Match& match : matches) {
    if (match.overlap >= kSameCandidate || policy.loss == Policy::Loss::kNone)
      close.emplace_back(expected[match.want].row, actual[match.got].row);
  }
  const bool are_all_matched = matches.size() == expected.size() && matches.size() == actual.size();
  for (size_t i = 0; i < want.size(); ++i) {
    if (contains(columns.all, i)) {
      got[i].tensor = with_matched_rows(want[i].tensor, got[i].tensor, rows, close);
    } else if (traits[i].selection_floor && !are_all_matched) {
      got[i].tensor = want[i].tensor;  // Their count.
    }
  }
  return {Measure::kMissedDetections, missed + spurious, static_cast<double>(expected.size())};
}

}  // namespace pippin
