#include "measure/verification.h"

#include <algorithm>

namespace pippin {

bool Trial::passed() const {
  return failure.empty() &&
         std::ranges::all_of(outputs, &std::string::empty, &OutputCheck::problem);
}

bool Verification::passed() const { return std::ranges::all_of(trials, &Trial::passed); }

const LayerCheck* Verification::first_parting() const {
  const auto found = std::ranges::find_if(
      layers, [&](const LayerCheck& layer) { return !(layer.snr >= min_snr); });
  return found != layers.end() && !passed() ? &*found : nullptr;
}

}  // namespace pippin
