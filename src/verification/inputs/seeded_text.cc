#include "verification/inputs/seeded_text.h"

#include "base/lists.h"
#include "decoders/caches.h"
#include "decoders/growing.h"
#include "ir/ports.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {

SeededText::SeededText(const Model& source, const Model& written, const Seeder& seeder,
                       Ints own_text, bool gives_last_logits)
    : source_ports_(source.signature.inputs), seeder_(seeder), own_text_(std::move(own_text)) {
  const std::vector<Port> ports = without_state(written.signature.inputs);
  const auto& decoding = written.manifest.decoding;
  past_length_ = past_length_input(ports)->name_in_source();
  chunking_ = Chunking::of(ports, written.manifest);
  chunk_ = chunking_ ? chunking_->chunk_of(ports) : longest_step(ports, kStretch);
  capacity_ = decoding ? decoding->capacity : chunk_ + kSinglePositions;
  steps_singly_ = decoding && decoding->steps_singly;

  const bool takes_padding =
      !chunking_ || gives_last_logits || chunking_->takes_padding(ports, written.signature.outputs);
  takes_any_length_ = takes_padding && (steps_singly_ || !fixes_step(source_ports_));
}

std::vector<SeededText::Step> SeededText::steps(int64_t length) const {
  std::vector<Step> steps;
  int64_t past = 0;
  // A step that is padded still needs a whole chunk of the state.
  const auto has_ended = [&] { return past >= length || past + chunk_ > capacity_; };
  const auto add = [&](int64_t count) {
    if (count == 0 || has_ended()) return;
    steps.push_back({past, count});
    past += count;
  };
  if (takes_any_length_) {
    add(std::min(chunk_, kShortPrompt));
    for (int64_t i = 0; i < kSinglePositions; ++i) add(1);
    // So the last chunk ends on the state's last position.
    if (length == capacity_) add((capacity_ - past) % chunk_);
  }
  while (!has_ended()) add(chunk_);
  return steps;
}

Arrays SeededText::inputs(const Step& step) const {
  Arrays inputs = draw(step);
  if (step.past >= kStretch) put_own_text(inputs, step.past);
  std::erase_if(inputs, [&](const Array& array) { return array.name == past_length_; });
  inputs.push_back({past_length_, Tensor::vector(Ints{step.past})});
  return inputs;
}

std::string SeededText::describe(int64_t length) const {
  std::string text = fmt::format("a text of {} positions, in chunks and singly", length);
  if (!own_text_.empty() && length > kStretch)
    text += fmt::format("; after {} random tokens, the model wrote it", kStretch);
  return text;
}

/// A source for one position is drawn for each, and the draws are joined.
Arrays SeededText::draw(const Step& step) const {
  if (!chunking_ || !steps_singly_ || past_length_input(source_ports_) != nullptr)
    return seeder_.step(step.past, step.count);
  const std::string& name = source_ports_[token_input(source_ports_)].name;
  Tensors tokens;
  for (const int64_t position : iota(step.past, step.end()))
    tokens.push_back(*find_array(seeder_.step(position, 1), name));
  Arrays inputs = seeder_.step(step.past, 1);
  std::ranges::find(inputs, name, &Array::name)->tensor =
      evaluate(Concat{chunking_->axis}, tokens).front();
  return inputs;
}

void SeededText::put_own_text(Arrays& inputs, int64_t past) const {
  const Port& port = source_ports_[token_input(source_ports_)];
  if (own_text_.empty() || !port.means(Meaning::kTokens)) return;
  Tensor& tokens = std::ranges::find(inputs, port.name, &Array::name)->tensor;
  Ints written = iota(past - kStretch, past - kStretch + tokens.size());
  for (int64_t& token : written) token = own_text_[token % own_text_.size()];
  tokens = Tensor::of(tokens.shape(), written).cast(tokens.dtype());
}

}  // namespace pippin
