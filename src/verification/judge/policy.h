// Every threshold of a verdict, with its reason. docs/verification.md tells how they were chosen.
#pragma once

#include <array>
#include <optional>

#include "ir/model.h"
#include "verification/judge/verdict.h"

namespace pippin {

struct MeasureRow {
  std::string_view words;
  std::string_view format;
  double ideal;  ///< What equal models give.
  /// 1 if the distance from the ideal grows as an error's power does, and 2 if as its amplitude.
  int exponent = 1;
  double half_bar = 0;        ///< What rounding to fp16 may cost.
  double compressed_bar = 0;  ///< Beyond it, compression has spoilt the task.
  /// A share is of at least so many, so that one change among a few is no verdict.
  double least_count = 0;
};

const MeasureRow& row_of(Measure measure);

/// How close a converted model must come to its source.
struct Policy {
  /// Why two correct models may differ.
  enum class Loss : uint8_t { kNone, kHalf, kQuantised, kCompressed };

  Loss loss;
  /// For a plain tensor. But for compression, the other bars follow it.
  double snr;
  /// The user has set it. It then holds for every output, whatever that means.
  bool is_given = false;

  /// By what the written file computes in, and by the weight forms that it records.
  static Policy between(const Model& source, const Model& converted,
                        std::optional<double> given_snr);
  /// What the search for a precision holds a graph to.
  static Policy for_fp16_trials(const Graph& graph, std::optional<double> given_snr);

  /// For a source that rounds its activations, whose own noise puts this strain on the policy.
  Policy above_own_noise(double strain) const;

  bool is_compressed() const { return loss == Loss::kCompressed; }
  /// Whether the task's measures decide. In fp32 a fault need not harm the task to be one.
  bool goes_by_task() const { return loss != Loss::kNone && !is_given; }

  Verdict verdict_on(const Reading& reading) const;
  /// For the values before a threshold, a sigmoid, a softmax or a selection.
  Verdict verdict_on_dense(double found_snr, std::string where) const;
  /// For the whole of an output whose task's measure is blind to a scale or a shift.
  double guard_snr() const;
  /// Scores this close, as a share of how far the best stands out, may come in either order.
  double tie() const;
  /// A detection that is this close to being cut may come or go.
  double score_margin() const { return is_compressed() || loss == Loss::kQuantised ? 0.1 : 0.02; }
};

/// Two orders of summing in fp32 differ by about 100 dB, and a long chain of them by 70.
inline constexpr double kFp32Snr = 60;
/// A label counts as sure if its probability leads by this much. Others change at any noise.
inline constexpr double kSureLead = 0.1;
inline constexpr int64_t kSmallestLabelMap = 64 * 64;
/// Apps take a probability above one of these for a detection. It counts as missed or spurious if
/// it moves from more than the margin on one side to more than the margin on the other.
inline constexpr std::array kDetectionThresholds{0.3, 0.5, 0.7};
inline constexpr double kDetectionMargin = 0.05;
/// A mask counts as at least this share of its picture, so that a speck on an empty one is no
/// verdict.
inline constexpr double kLeastMaskShare = 0.01;
/// The size of a model's only logit is chance, so its error counts against this. At the bar for
/// fp16 it may then move by 0.5; where that would matter, the divergence shows it.
inline constexpr double kLoneLogit = 16;
/// Of a mask whose logits are in the hundreds only the signs count, and they survive this SNR.
inline constexpr double kSaturatedSnr = 12;
/// Boxes are the same object from the first overlap on, as benchmarks of detectors count it, and
/// the same candidate from the second.
inline constexpr double kSameObject = 0.5;
inline constexpr double kSameCandidate = 0.9;

/// How many dB a part of a plain tensor may lie below the bar: a large part, and a single slice.
/// Rounding hits them unevenly.
inline constexpr double kMajorAllowance = 6;
inline constexpr double kMinorAllowance = 24;
/// No allowance saves what is no better than zeros would be.
inline constexpr double kLeastSignal = 3;
/// In a plain tensor, the error of a smaller probability counts against this one.
inline constexpr double kTellingProbability = 0.1;

/// Whether the graph rounds activations to a few levels.
bool quantises_activations(const Graph& graph);

}  // namespace pippin
