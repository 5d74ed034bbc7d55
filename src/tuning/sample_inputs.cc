#include "tuning/sample_inputs.h"

#include "base/lists.h"
#include "passes/caches.h"

namespace pippin {
namespace {

constexpr int64_t kStepLength = 8;

}  // namespace

SampleInputs::SampleInputs(const Model& model, const Probes& probes)
    : seeder_(model, probes.ranges), shapes_(trial_shapes(model.signature.inputs)) {
  const std::vector<Port>& inputs = model.signature.inputs;
  const bool is_decoder = std::ranges::count(inputs, kPastLength, &Port::name) > 0;
  for (const Arrays& sample : probes.samples) {
    for (Arrays& example : examples_in(sample, inputs)) given_.push_back(std::move(example));
    if (is_decoder) break;  // The others are later steps.
  }
  if (!is_decoder) return;
  step_length_ = kStepLength;
  for (const Port& port : inputs) {
    for (const Dim& size : port.type.shape())
      step_length_ = size.is_static() ? step_length_ : std::min(step_length_, size.highest());
  }
}

Arrays SampleInputs::draw(size_t shapes, int64_t number) const {
  return step_length_ > 0 ? seeder_.step(0, step_length_)
                          : seeder_.draw(shapes_.at(shapes), number);
}

}  // namespace pippin
