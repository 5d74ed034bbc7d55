#include "verification/inputs/sample_inputs.h"

#include "base/lists.h"
#include "decoders/chunking.h"
#include "ir/ports.h"

namespace pippin {
namespace {

constexpr int64_t kStepLength = 8;
constexpr size_t kMostStarts = 2;

}  // namespace

SampleInputs::SampleInputs(const Model& model, const Probes& probes)
    : seeder_(model, probes.ranges), shapes_(trial_shapes(model.signature.inputs)) {
  const std::vector<Port>& inputs = model.signature.inputs;
  const std::optional<Chunking> chunking = Chunking::of(inputs, model.manifest);
  for (const Arrays& sample : probes.samples) {
    try {
      for (Arrays& example : examples_for(sample, inputs, model.manifest)) {
        if (!chunking || chunking->length_of(example, inputs) == chunking->chunk_of(inputs))
          given_.push_back(std::move(example));
      }
    } catch (const Error&) {
      continue;
    }
  }
  if (index_of(inputs, kPastLength) == inputs.size()) return;
  step_length_ = kStepLength;
  for (const Port& port : inputs) {
    for (const Dim& size : port.type.shape())
      step_length_ = size.is_static() ? step_length_ : std::min(step_length_, size.highest());
  }
}

std::vector<Arrays> SampleInputs::standing_alone() const {
  if (step_length_ == 0) return given_;
  std::vector<Arrays> starts;
  for (const Arrays& step : given_) {
    if (starts.empty() || (Chunking::start_of(step) == 0 && starts.size() < kMostStarts))
      starts.push_back(step);
  }
  return starts;
}

Arrays SampleInputs::draw(size_t shapes, int64_t number) const {
  return step_length_ > 0 ? seeder_.step(0, step_length_)
                          : seeder_.draw(shapes_.at(shapes), number);
}

}  // namespace pippin
