#pragma once

#include "api/request.h"
#include "verification/judge/verification.h"

namespace pippin {

enum class Effort : uint8_t {
  kGlance,    ///< At one typical shape, on as few seeded inputs as give a figure.
  kThorough,  ///< At the smallest and largest shapes too, on enough to give a verdict.
};

/// Fails on a sample that none of the functions takes.
void require_samples_fit(const std::vector<Arrays>& samples, const Outline& outline);

/// Runs the unoptimised source and the converted model, which is read strictly, and compares them.
/// `request` is settled.
Verification compare_models(const ModelFile& source, const ModelFile& converted,
                            const Request& request, Effort effort);

/// The command: a thorough comparison, and its report if one is asked for.
Verification verify(const ModelFile& source, const ModelFile& converted, const Request& request);

}  // namespace pippin
