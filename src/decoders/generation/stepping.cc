#include "decoders/generation/stepping.h"

#include "base/lists.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {

namespace {

class SteppingEngine : public Engine {
 public:
  SteppingEngine(const Model& source, std::unique_ptr<Engine> engine)
      : engine_(std::move(engine)), inputs_(source.signature.inputs) {
    for (const Cache& cache : find_caches(source.graph)) {
      const Port& past = inputs_[cache.input];
      Shape shape;
      for (const Dim& size : past.type.shape())
        shape.push_back(size.is_static() ? size.value() : 1);
      shape[cache.axis] = 0;
      caches_.push_back({past.name, source.signature.outputs[cache.output].name, cache.axis,
                         Tensor(past.type.dtype(), shape)});
    }
  }

  std::string description() const override { return engine_->description(); }

  Arrays predict(const Arrays& inputs) override {
    const int64_t past = Chunking::start_of(inputs);
    Arrays feeds = inputs;
    std::erase_if(feeds, [](const Array& array) { return array.name == kPastLength; });
    add_mask_and_positions(feeds, past);
    for (const Kept& cache : caches_) {
      require(past <= cache.held.dim(cache.axis),
              "'{}' is {}, but only {} positions have been given", kPastLength, past,
              cache.held.dim(cache.axis));
      const Tensors operands{cache.held, Tensor::vector(Ints{0}), Tensor::vector(Ints{past})};
      feeds.push_back({cache.input, evaluate(Slice{{cache.axis}, {1}}, operands).front()});
    }
    Arrays outputs = engine_->predict(feeds);
    for (Kept& cache : caches_) {
      cache.held = *find_array(outputs, cache.output);
      std::erase_if(outputs, [&](const Array& array) { return array.name == cache.output; });
    }
    return outputs;
  }

 private:
  struct Kept {
    std::string input;
    std::string output;
    int64_t axis;
    Tensor held;
  };

  /// The tokens are then [batch, positions, ...].
  void add_mask_and_positions(Arrays& feeds, int64_t past) const {
    const Tensor* first = find_array(feeds, inputs_[token_input(inputs_)].name);
    if (first == nullptr || first->rank() < 2) return;
    const int64_t total = past + first->dim(1);
    for (const Port& port : inputs_) {
      if (find_array(feeds, port.name) != nullptr) continue;
      if (is_decoder_mask(port))
        feeds.push_back({port.name, Tensor::of({1, total}, Ints(total, 1))});
      if (holds_positions(port))
        feeds.push_back(
            {port.name,
             Tensor::of(chain(Shape(port.type.rank() - 1, 1), {total - past}), iota(past, total))});
    }
  }

  std::unique_ptr<Engine> engine_;
  std::vector<Port> inputs_;
  std::vector<Kept> caches_;
};

}  // namespace

std::unique_ptr<Engine> stepping(const Model& source, std::unique_ptr<Engine> engine) {
  return std::make_unique<SteppingEngine>(source, std::move(engine));
}

}  // namespace pippin
