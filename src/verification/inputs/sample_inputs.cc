#include "verification/inputs/sample_inputs.h"

#include "base/lists.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"

namespace pippin {
namespace {

constexpr int64_t kStepLength = 32;
constexpr size_t kMostStarts = 2;

/// Of a decoder's steps, only the whole chunks.
std::vector<Example> fitting_examples(const Model& model, const std::vector<Arrays>& samples) {
  const std::vector<Port>& ports = model.signature.inputs;
  const std::optional<Chunking> chunking = Chunking::of(ports, model.manifest);
  std::vector<Example> examples;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!misfit_of(samples[i], ports, model.manifest).empty()) continue;
    for (Example& example : examples_for(samples, i, ports, model.manifest)) {
      if (!chunking || chunking->length_of(example.inputs, ports) == chunking->chunk_of(ports))
        examples.push_back(std::move(example));
    }
  }
  return examples;
}

}  // namespace

SampleInputs::SampleInputs(const Model& model, const std::vector<Arrays>& samples,
                           const std::vector<Arrays>& own_texts)
    : ports_(model.signature.inputs),
      given_(fitting_examples(model, samples)),
      own_texts_(fitting_examples(model, own_texts)),
      seeder_(model) {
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
  for (const Example& example : own_texts_) fitted.push_back(example.inputs);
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
