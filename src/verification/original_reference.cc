#include "verification/original_reference.h"

#include "verification/judge/compare.h"
#include "verification/judge/policy.h"

namespace pippin {

void OriginalReference::replace(Arrays& results, const Arrays& inputs) {
  for (const Array& output : engine_->predict(inputs)) {
    const auto exported = std::ranges::find(results, output.name, &Array::name);
    if (exported == results.end()) continue;
    const Difference gap = compare(output.tensor, exported->tensor);
    exported->tensor = output.tensor;
    if (gap.snr() >= kFp32Snr || !export_fault_.empty()) continue;
    export_fault_ = fmt::format(
        "the export itself differs from {} in '{}': {}.{}", name(), output.name,
        gap.problem.empty() ? fmt::format("its SNR is {:.0f} dB", gap.snr()) : gap.problem,
        original_.locate_fault ? original_.locate_fault() : "");
  }
}

}  // namespace pippin
