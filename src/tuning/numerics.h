// What the user asks of a model's numbers.
#pragma once

#include "compression/settings.h"
#include "data/arrays.h"
#include "ops/opaque.h"
#include "passes/pass.h"
#include "verification/inputs/budget.h"

namespace pippin {

enum class Precision : uint8_t { kFp32, kFp16, kAuto };

struct Numerics {
  Precision precision = Precision::kAuto;
  Compression weights = {};
  /// What every output must reach, in dB.
  std::optional<double> min_snr = {};
  /// The user's own inputs. If there are none, seeded ones are made.
  std::vector<Arrays> samples = {};
  OwnTexts own_texts = {};
  /// How many inputs the search for a precision tries.
  Effort effort = Effort::kQuick;
};

struct PrecisionReport {
  /// The source's nodes that compute in fp32, each with the reason.
  Obstacles kept = {};
  /// Of the multiply-adds.
  double fp16_share = 1;
  /// How often the model was run to choose them.
  int runs = 0;
  bool is_all_fp32 = false;
};

}  // namespace pippin
