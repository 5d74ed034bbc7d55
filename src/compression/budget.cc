#include "compression/budget.h"

#include <cmath>
#include <queue>

namespace pippin {

double relative_error(int bits) {
  // Each bit takes off three quarters, but large errors cost more than their square.
  constexpr double kPenaltyOfFewBits = 2;
  if (bits == 0) return 0;
  return std::pow(4, 4 - bits) * (bits < 3 ? kPenaltyOfFewBits : 1);
}

Allocation allocate(const std::vector<Candidates>& candidates, int64_t most_bytes,
                    double enough_loss) {
  Allocation chosen{std::vector<size_t>(candidates.size()), {{0, 0}}};
  std::priority_queue<std::pair<double, size_t>> steps;
  const auto offer = [&](size_t layer) {
    const size_t at = chosen.choices[layer];
    if (at + 1 == candidates[layer].size()) return;
    const Candidate& from = candidates[layer][at];
    const Candidate& to = candidates[layer][at + 1];
    steps.emplace((from.loss - to.loss) / static_cast<double>(to.bytes - from.bytes), layer);
  };
  for (size_t layer = 0; layer < candidates.size(); ++layer) {
    chosen.path.back().bytes += candidates[layer].front().bytes;
    chosen.path.back().loss += candidates[layer].front().loss;
    offer(layer);
  }

  while (!steps.empty() && chosen.path.back().loss > enough_loss) {
    const size_t layer = steps.top().second;
    steps.pop();
    const Candidate& from = candidates[layer][chosen.choices[layer]];
    const Candidate& to = candidates[layer][chosen.choices[layer] + 1];
    const auto [bytes, loss] = chosen.path.back();
    if (bytes + to.bytes - from.bytes > most_bytes) continue;
    chosen.path.push_back(
        {bytes + to.bytes - from.bytes, std::max(loss + to.loss - from.loss, 0.0)});
    ++chosen.choices[layer];
    offer(layer);
  }
  return chosen;
}

}  // namespace pippin
