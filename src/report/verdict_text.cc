// A verification as text.
#include <cmath>

#include "base/lists.h"
#include "base/option.h"
#include "report/summary.h"

namespace pippin {
namespace {

constexpr size_t kShownOutputs = 4;
constexpr size_t kShownGaps = 4;

std::string check_text(const OutputCheck& check, bool is_verbose) {
  if (std::isnan(check.max_error) && !check.differs())
    return fmt::format("  {}: depends on random draws\n", check.name);
  const Verdict deciding = check.deciding();
  std::vector<std::string> figures{to_string(deciding)};
  for (const Verdict& verdict : check.verdicts) {
    const bool is_shown = is_verbose || verdict.weight() == Weight::kInforms;
    if (is_shown && !contains(figures, to_string(verdict))) figures.push_back(to_string(verdict));
  }
  if (is_verbose)
    figures.push_back(
        fmt::format("largest error {:.3g}, at an SNR of {:.1f} dB", check.max_error, check.snr));
  return fmt::format("  {}: {}{}\n", check.name, check.differs() ? "FAILED: " : "",
                     join(figures, "; "));
}

/// Those that count most come first.
std::string outputs_text(const Verification& verification) {
  std::vector<OutputCheck> checks = verification.outputs;
  std::ranges::stable_sort(checks, std::greater(), &OutputCheck::importance);
  const size_t shown =
      verification.is_verbose ? checks.size() : std::min(checks.size(), kShownOutputs);
  std::string text;
  for (size_t i = 0; i < shown; ++i) text += check_text(checks[i], verification.is_verbose);
  return shown < checks.size()
             ? text + fmt::format("  and {} more outputs\n", checks.size() - shown)
             : text;
}

std::string trial_text(const InputTrial& trial) {
  const std::string which =
      trial.sample ? fmt::format("sample {}", *trial.sample + 1) : "seeded inputs";
  std::string text = fmt::format("On {}: {}{}\n", which, trial.inputs,
                                 trial.function.empty() ? "" : ", in " + trial.function);
  if (!trial.skipped.empty())
    text += fmt::format("  skipped, as the source rejects them: {}\n", trial.skipped);
  for (const OutputCheck& check : trial.outputs) text += check_text(check, /*is_verbose=*/false);
  return text;
}

}  // namespace

std::string headline(const Verification& verification) {
  const Status status = verification.status();
  if (verification.trials.empty() && status != Status::kDiffers)
    return "Inconclusive: nothing was compared";
  const std::string reference =
      verification.original.empty() ? "the source" : verification.original;
  const std::string verdict = status == Status::kAgrees    ? "Agrees with " + reference
                              : status == Status::kDiffers ? "Does NOT agree with " + reference
                                                           : "Inconclusive";
  return fmt::format("{}, on {} (checked by {})", verdict, verification.inputs_text(),
                     verification.engine);
}

std::string verdict_text(const Verification& verification) {
  std::string text = headline(verification) + "\n";
  for (const std::string& fault : verification.faults) text += fmt::format("  FAILED: {}\n", fault);
  text += outputs_text(verification);
  const std::vector<InputTrial>& trials = verification.trials;
  if (verification.status() == Status::kDiffers && trials.size() > 1) {
    const InputTrial& worst = *std::ranges::max_element(trials, {}, &InputTrial::strain);
    text += fmt::format("  It is worst on {}{}\n",
                        worst.sample ? fmt::format("sample {}: ", *worst.sample + 1) : "",
                        worst.inputs);
  }
  if (const LayerCheck* first = verification.first_divergence())
    text += "  The models first diverge at " + to_string(*first) + "\n";
  if (!verification.is_verbose) return text;
  if (!verification.seeded_values.empty())
    text += fmt::format("The seeded inputs: {}\n", verification.seeded_values);
  for (const InputTrial& trial : trials) text += trial_text(trial);
  return text;
}

std::string advice_text(const Verification& verification) {
  if (verification.status() == Status::kDiffers)
    return fmt::format(
        "Next: {} shows where the models part, and docs/verification.md what to try\n",
        Option{"report", "FILE.html"});
  std::string text;
  for (size_t i = 0; i < std::min(verification.untested.size(), kShownGaps); ++i)
    text += fmt::format("Not tested: {}\n", verification.untested[i]);
  if (!text.empty() || !verification.is_seeded()) return text;
  if (std::ranges::count(verification.trials, InputTrial::Kind::kFitted, &InputTrial::kind) > 0)
    return "Next: give more samples, so that some can be kept back from the compression for the "
           "verdict\n";
  return fmt::format("Next: real samples, given with {}, are a better test than seeded inputs\n",
                     Option{"inputs"});
}

std::string to_text(const Verification& verification) {
  return verdict_text(verification) + advice_text(verification);
}

}  // namespace pippin
