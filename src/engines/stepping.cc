#include "engines/stepping.h"

#include "base/lists.h"
#include "passes/caches.h"

namespace pippin {

namespace {

class SteppingEngine : public Engine {
 public:
  SteppingEngine(const Model& source, std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {
    for (const Cache& cache : find_caches(source.graph)) {
      const Port& past = source.signature.inputs[cache.input];
      Shape shape;
      for (const Dim& size : past.type.shape())
        shape.push_back(size.is_static() ? size.value() : 1);
      shape[cache.axis] = 0;
      caches_.push_back({past.name, Tensor(past.type.dtype(), shape)});
      presents_.push_back(source.signature.outputs[cache.output].name);
    }
  }

  std::string description() const override { return engine_->description(); }

  Arrays predict(const Arrays& inputs) override {
    Arrays feeds = chain(inputs, caches_);
    std::erase_if(feeds, [](const Array& array) { return array.name == kPastLength; });
    Arrays outputs = engine_->predict(feeds);
    for (size_t i = 0; i < caches_.size(); ++i)
      caches_[i].tensor = *find_array(outputs, presents_[i]);
    std::erase_if(outputs, [&](const Array& array) { return contains(presents_, array.name); });
    return outputs;
  }

 private:
  std::unique_ptr<Engine> engine_;
  Arrays caches_;
  std::vector<std::string> presents_;
};

}  // namespace

std::unique_ptr<Engine> stepping(const Model& source, std::unique_ptr<Engine> engine) {
  return std::make_unique<SteppingEngine>(source, std::move(engine));
}

}  // namespace pippin
