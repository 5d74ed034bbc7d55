#include "decoders/generation/stepping.h"

#include "base/lists.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"
#include "decoders/memories.h"
#include "ir/ports.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {

namespace {

/// With a size of 1 for any that is free.
Tensor zeros_like(const Port& port, const Dims& sizes) {
  Shape shape;
  for (const Dim& size : sizes) shape.push_back(size.is_static() ? size.value() : 1);
  return Tensor::zeros(port.type.dtype(), shape);
}

Tensor positions_of(const Tensor& whole, int64_t axis, int64_t first, int64_t last) {
  const Tensors operands{whole, Tensor::vector(Ints{first}), Tensor::vector(Ints{last})};
  return evaluate(Slice{{axis}, {1}}, operands).front();
}

class SteppingEngine : public Engine {
 public:
  SteppingEngine(const Model& source, const Model& written, std::unique_ptr<Engine> engine)
      : engine_(std::move(engine)),
        inputs_(source.signature.inputs),
        past_(*past_length_input(written.signature.inputs)),
        decoding_(written.manifest.decoding.value_or(Decoding())) {
    const auto& outputs = source.signature.outputs;
    for (const Cache& cache : find_caches(source.graph)) {
      Dims shape = cache.shape_in(source.graph);
      shape[cache.axis] = 0;
      kept_.push_back({inputs_[cache.input].name, outputs[cache.output].name, cache.axis,
                       zeros_like(inputs_[cache.input], shape)});
    }
    const std::vector<Port> passed = without_state(written.signature.inputs);
    for (const Memory& memory : find_memories(source)) {
      const Port& port = inputs_[memory.input];
      if (std::ranges::count(passed, port.name, &Port::name_in_source) == 0)
        kept_.push_back(
            {port.name, outputs[memory.output].name, {}, zeros_like(port, port.type.shape())});
    }
  }

  std::string description() const override { return engine_->description(); }

  Arrays predict(const Arrays& inputs) override {
    const int64_t past = past_length_in(inputs, {past_});
    Arrays feeds = inputs;
    std::erase_if(feeds, [&](const Array& array) {
      return array.name == past_.name_in_source() || array.name == kNewLength;
    });
    return decoding_.steps_singly ? predict_singly(feeds, past) : predict_after(feeds, past);
  }

 private:
  struct Kept {
    std::string input;
    std::string output;
    std::optional<int64_t> axis;  ///< Of a cache's positions.
    Tensor held;
  };

  const Port& tokens() const { return inputs_[token_input(inputs_)]; }

  Arrays predict_singly(Arrays feeds, int64_t past) {
    std::erase_if(feeds, [&](const Array& array) {
      const size_t index = index_of(inputs_, array.name);
      return index < inputs_.size() && (inputs_[index].means(Meaning::kCacheMask) ||
                                        inputs_[index].means(Meaning::kPositions));
    });
    const int64_t axis = decoding_.chunk_axis.value_or(1);
    const auto given = std::ranges::find(feeds, tokens().name, &Array::name);
    require(given != feeds.end() && given->tensor.rank() > axis, "expects the input '{}' as {}",
            tokens().name, tokens().type);
    const Tensor text = given->tensor;
    if (text.dim(axis) == 1) return predict_after(feeds, past);
    Arrays outputs;
    std::vector<Tensors> rows;
    for (const int64_t position : iota(0, text.dim(axis))) {
      given->tensor = positions_of(text, axis, position, position + 1);
      outputs = predict_after(feeds, past + position);
      rows.resize(outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) rows[i].push_back(outputs[i].tensor);
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i].tensor = evaluate(Concat{axis}, rows[i]).front();
    return outputs;
  }

  Arrays predict_after(Arrays feeds, int64_t past) {
    const Tensor* text = find_array(feeds, tokens().name);
    if (text != nullptr && text->rank() >= 2)
      add_mask_and_positions(feeds, inputs_, past, text->dim(1));
    for (const Kept& kept : kept_) feeds.push_back({kept.input, held_before(kept, past)});
    Arrays outputs = engine_->predict(feeds);
    for (Kept& kept : kept_) {
      kept.held = *find_array(outputs, kept.output);
      std::erase_if(outputs, [&](const Array& array) { return array.name == kept.output; });
    }
    return outputs;
  }

  Tensor held_before(const Kept& kept, int64_t past) const {
    if (!kept.axis)
      return past > 0 ? kept.held : Tensor::zeros(kept.held.dtype(), kept.held.shape());
    require(past <= kept.held.dim(*kept.axis), "'{}' is {}, but only {} positions have been given",
            past_.name, past, kept.held.dim(*kept.axis));
    if (past == kept.held.dim(*kept.axis)) return kept.held;
    return positions_of(kept.held, *kept.axis, 0, past);
  }

  std::unique_ptr<Engine> engine_;
  std::vector<Port> inputs_;
  Port past_;
  Decoding decoding_;
  std::vector<Kept> kept_;
};

}  // namespace

std::unique_ptr<Engine> stepping(const Model& source, const Model& written,
                                 std::unique_ptr<Engine> engine) {
  return std::make_unique<SteppingEngine>(source, written, std::move(engine));
}

void add_mask_and_positions(Arrays& feeds, const std::vector<Port>& inputs, int64_t past,
                            int64_t count) {
  const int64_t total = past + count;
  for (const Port& port : inputs) {
    if (array_for(port, feeds) != nullptr) continue;
    if (port.means(Meaning::kCacheMask))
      feeds.push_back({port.name, Tensor::of({1, total}, Ints(total, 1))});
    if (!port.means(Meaning::kPositions)) continue;
    // A text has the same positions on each of several axes.
    Shape shape = zeros_like(port, port.type.shape()).shape();
    shape.back() = count;
    Ints numbers = iota(0, element_count(shape));
    for (int64_t& number : numbers) number = past + number % count;
    feeds.push_back({port.name, Tensor::of(shape, numbers)});
  }
}

}  // namespace pippin
