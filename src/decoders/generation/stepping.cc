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
  SteppingEngine(const Model& source, Port past, std::unique_ptr<Engine> engine)
      : engine_(std::move(engine)), inputs_(source.signature.inputs), past_(std::move(past)) {
    for (const Cache& cache : find_caches(source.graph)) {
      const Port& port = inputs_[cache.input];
      Shape shape;
      for (const Dim& size : port.type.shape())
        shape.push_back(size.is_static() ? size.value() : 1);
      shape[cache.axis] = 0;
      caches_.push_back({port.name, source.signature.outputs[cache.output].name, cache.axis,
                         Tensor(port.type.dtype(), shape)});
    }
  }

  std::string description() const override { return engine_->description(); }

  Arrays predict(const Arrays& inputs) override {
    const int64_t past = past_length_in(inputs, {past_});
    Arrays feeds = inputs;
    std::erase_if(feeds, [&](const Array& array) { return array.name == past_.name_in_source(); });
    const Tensor* tokens = find_array(feeds, inputs_[token_input(inputs_)].name);
    if (tokens != nullptr && tokens->rank() >= 2)
      add_mask_and_positions(feeds, inputs_, past, tokens->dim(1));
    for (const Kept& cache : caches_) {
      require(past <= cache.held.dim(cache.axis),
              "'{}' is {}, but only {} positions have been given", past_.name, past,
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

  std::unique_ptr<Engine> engine_;
  std::vector<Port> inputs_;
  Port past_;
  std::vector<Kept> caches_;
};

}  // namespace

std::unique_ptr<Engine> stepping(const Model& source, const Port& past,
                                 std::unique_ptr<Engine> engine) {
  return std::make_unique<SteppingEngine>(source, past, std::move(engine));
}

void add_mask_and_positions(Arrays& feeds, const std::vector<Port>& inputs, int64_t past,
                            int64_t count) {
  const int64_t total = past + count;
  for (const Port& port : inputs) {
    if (array_for(port, feeds) != nullptr) continue;
    if (port.means(Meaning::kCacheMask))
      feeds.push_back({port.name, Tensor::of({1, total}, Ints(total, 1))});
    if (port.means(Meaning::kPositions))
      feeds.push_back({port.name, Tensor::of(chain(Shape(port.type.rank() - 1, 1), {count}),
                                             iota(past, total))});
  }
}

}  // namespace pippin
