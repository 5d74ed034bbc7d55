#include "verification/inputs/sample_inputs.h"

#include "base/lists.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"

namespace pippin {
namespace {

constexpr int64_t kStepLength = 32;
constexpr size_t kMostStarts = 2;

}  // namespace

SampleInputs::SampleInputs(const Model& model, const std::vector<Arrays>& samples)
    : ports_(model.signature.inputs), seeder_(model) {
  const std::optional<Chunking> chunking = Chunking::of(ports_, model.manifest);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!misfit_of(samples[i], ports_, model.manifest).empty()) continue;
    for (Example& example : examples_for(samples, i, ports_, model.manifest)) {
      if (!chunking || chunking->length_of(example.inputs, ports_) == chunking->chunk_of(ports_))
        given_.push_back(std::move(example));
    }
  }
  if (past_length_input(ports_) == nullptr) return;
  step_length_ = kStepLength;
  for (const Port& port : ports_) {
    for (const Dim& size : port.type.shape())
      step_length_ = size.is_static() ? step_length_ : std::min(step_length_, size.highest());
  }
}

std::vector<Arrays> SampleInputs::for_calibration() const {
  const bool has_fitted = !std::ranges::all_of(given_, &Example::is_kept_back);
  std::vector<Arrays> fitted;
  for (const Example& example : given_) {
    if (!example.is_kept_back || !has_fitted) fitted.push_back(example.inputs);
  }
  return fitted;
}

std::vector<Arrays> SampleInputs::standing_alone() const {
  std::vector<Arrays> starts;
  for (const Example& example : given_) {
    if (!takes_steps() || starts.empty() ||
        (past_length_in(example.inputs, ports_) == 0 && starts.size() < kMostStarts))
      starts.push_back(example.inputs);
  }
  return starts;
}

Arrays SampleInputs::draw(const InputShapes& shapes, int64_t number) const {
  return takes_steps() ? seeder_.step(0, step_length_, number) : seeder_.draw(shapes, number);
}

Arrays SampleInputs::padded_prompt() const {
  Arrays arrays = seeder_.step(0, step_length_, /*number=*/1);
  for (const Port& port : ports_) {
    if (!port.means(Meaning::kTokens)) continue;
    Tensor& tokens = std::ranges::find(arrays, port.name_in_source(), &Array::name)->tensor;
    Ints padded = sublist(tokens.to_ints(), 0, std::min(tokens.size(), kShortPrompt));
    padded.resize(tokens.size());
    tokens = Tensor::of(tokens.shape(), padded).cast(tokens.dtype());
  }
  return arrays;
}

}  // namespace pippin
