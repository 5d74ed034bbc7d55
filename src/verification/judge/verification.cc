#include "verification/judge/verification.h"

#include <algorithm>
#include <cmath>

namespace pippin {

bool InputTrial::passed() const {
  return failure.empty() &&
         std::ranges::all_of(outputs, &std::string::empty, &OutputCheck::problem);
}

bool Verification::passed() const {
  return std::ranges::all_of(trials, &InputTrial::passed) &&
         std::ranges::all_of(losses, &std::string::empty, &TaskLoss::problem);
}

const LayerCheck* Verification::first_divergence() const {
  const auto found = std::ranges::find_if(
      layers, [&](const LayerCheck& layer) { return !(layer.snr >= min_snr); });
  return found != layers.end() && !passed() ? &*found : nullptr;
}

std::vector<OutputCheck> Verification::worst_checks() const {
  const auto rank = [](const OutputCheck& check) {
    return std::pair(check.problem.empty(), check.snr);
  };
  std::vector<OutputCheck> worst;
  std::map<std::string, size_t> indices;
  for (const InputTrial& trial : trials) {
    for (const OutputCheck& check : trial.outputs) {
      const auto [index, is_new] = indices.try_emplace(check.name, worst.size());
      if (is_new) worst.push_back(check);
      if (rank(check) < rank(worst[index->second])) worst[index->second] = check;
    }
  }
  return worst;
}

double Verification::worst_snr() const {
  double worst = INFINITY;
  for (const InputTrial& trial : trials) {
    if (!trial.failure.empty()) return -INFINITY;
    for (const OutputCheck& check : trial.outputs) worst = std::min(worst, check.snr);
  }
  return worst;
}

std::string Verification::first_problem() const {
  for (const InputTrial& trial : trials) {
    if (!trial.failure.empty()) return trial.failure;
  }
  for (const OutputCheck& check : worst_checks()) {
    if (!check.problem.empty()) return fmt::format("'{}': {}", check.name, check.problem);
  }
  for (const TaskLoss& loss : losses) {
    if (!loss.problem.empty()) return fmt::format("'{}': {}", loss.name, loss.problem);
  }
  return {};
}

std::string Verification::inputs_text() const {
  int64_t count = 0;
  for (const InputTrial& trial : trials) count += trial.skipped.empty() ? trial.draws : 0;
  return fmt::format("{} {} input{}{}", count, seeded ? "seeded" : "given", count == 1 ? "" : "s",
                     seeded_values.empty() ? "" : " (" + seeded_values + ")");
}

}  // namespace pippin
