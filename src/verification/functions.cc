#include "verification/functions.h"

#include "base/lists.h"
#include "base/option.h"
#include "verification/inputs/samples.h"

namespace pippin {
namespace {

void add_outputs(std::vector<OutputCheck>& whole, const std::vector<OutputCheck>& part) {
  for (const OutputCheck& check : part) {
    const auto known = std::ranges::find(whole, check.name, &OutputCheck::name);
    if (known == whole.end()) {
      whole.push_back(check);
    } else if (std::pair(check.differs(), check.strain()) >
               std::pair(known->differs(), known->strain())) {
      *known = check;
    }
  }
}

void add_function(Verification& whole, const std::string& function, Verification part) {
  const bool is_first = whole.trials.empty();
  whole.engine = part.engine;
  whole.original = part.original;
  whole.min_snr = is_first ? part.min_snr : std::min(whole.min_snr, part.min_snr);
  whole.has_kept_back = whole.has_kept_back || part.has_kept_back;
  if (whole.seeded_values.empty()) whole.seeded_values = part.seeded_values;
  if (whole.layers.empty() ||
      (whole.status() != Status::kDiffers && part.status() == Status::kDiffers))
    whole.layers = part.layers;
  for (ShownRun& run : part.shown) {
    run.trial += whole.trials.size();
    whole.shown.push_back(std::move(run));
  }
  for (InputTrial& trial : part.trials) {
    trial.function = function;
    whole.trials.push_back(std::move(trial));
  }
  add_outputs(whole.outputs, part.outputs);
  for (const std::string& fault : part.faults) whole.faults.push_back(function + ": " + fault);
  for (const std::string& gap : part.untested) whole.untested.push_back(function + ": " + gap);
  whole.notices.add(part.notices);
}

/// In order, since one may fill the state of the next. A decoder's chunks go together. A quick look
/// takes one function of each source, by choice one for which there are samples.
Verification compare_functions(const ModelFile& source, const ModelFile& converted,
                               const Outline& outline, const std::string& entry,
                               const VerifyOptions& options) {
  const auto fitting = [&](const Function& function) {
    return std::ranges::count_if(options.samples, [&](const Arrays& sample) {
      return misfit_of(sample, function.inputs, outline.manifest).empty();
    });
  };
  std::map<std::string, const Function*> best_by_source;
  for (const Function& function : outline.functions) {
    const Function*& best = best_by_source[function.source];
    if (best == nullptr || fitting(function) > fitting(*best)) best = &function;
  }
  Counterparts pair;
  if (entry.empty()) pair.replies = replies_to_samples(source, converted, options);
  // Without replies, the decoder reads the state that the last function has left.
  const Function* encoder = pair.replies.empty() ? longest_encoder(outline) : nullptr;
  if (encoder != nullptr && fitting(*best_by_source[encoder->source]) == 0)
    best_by_source[encoder->source] = encoder;

  Verification whole;
  for (const Function& function : outline.functions) {
    if (!entry.empty() && entry != function.source && entry != function.name) continue;
    pair.choose(function, source.outline(), outline);
    const bool is_chosen = best_by_source[function.source] == &function || &function == encoder;
    if ((pair.has_chunks || options.effort == Effort::kQuick) && !is_chosen) continue;
    add_function(whole, pair.has_chunks ? "its chunks" : function.name,
                 verify_function(source, converted, pair, options));
  }
  require(!whole.trials.empty(), "no function was made from '{}'", entry);
  return whole;
}

}  // namespace

void require_samples_fit(const std::vector<Arrays>& samples, const Outline& outline) {
  for (const Arrays& sample : samples) {
    const auto takes_it = [&](const Function& function) {
      return misfit_of(sample, function.inputs, outline.manifest).empty();
    };
    if (std::ranges::none_of(outline.functions, takes_it))
      fail("{}", misfit_of(sample, outline.functions.front().inputs, outline.manifest));
  }
}

Verification compare_models(const ModelFile& source, const ModelFile& converted,
                            const std::string& entry, const VerifyOptions& options) {
  const Outline& outline = converted.outline();
  try {
    if (outline.functions.size() <= 1)
      return verify_function(source, converted, {.source = entry}, options);
    require_samples_fit(options.samples, outline);
    return compare_functions(source, converted, outline, entry, options);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kUnsupported || !options.engine.empty()) throw;
    return Verification::impossible(error.what());
  }
}

}  // namespace pippin
