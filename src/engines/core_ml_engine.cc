#include "engines/core_ml_engine.h"

#include "apple/core_ml.h"
#include "data/feeds.h"

namespace pippin {
namespace {

#ifdef PIPPIN_HAS_COREML
constexpr bool kHasCoreMl = true;
#else
constexpr bool kHasCoreMl = false;
#endif

/// A template, so that a build without Core ML refers to none of its runtime.
template <class Runtime>
class CoreMlEngine : public Engine {
 public:
  explicit CoreMlEngine(const ModelFile& file)
      : signature_(file.read({}).signature), model_(file.path(), Runtime::Units::kAll) {}

  std::string description() const override { return "Core ML"; }

  Arrays predict(const Arrays& inputs) override {
    require_all_used(signature_.inputs, inputs);
    const Feeds feeds(inputs, /*loose_rank=*/true);
    Tensors tensors;
    std::vector<std::string> names;
    for (const Port& port : signature_.inputs) {
      const Datum given = feeds.of(port);
      if (!given.tensor && given.items.empty()) continue;  // An optional one that is left out.
      names.push_back(port.name);
      tensors.push_back(given.tensor ? given.tensor : given.items.front().tensor);
    }
    const Tensors results = model_.predict(names, tensors, names_of(signature_.outputs));
    return to_arrays(signature_.outputs, Data(results.begin(), results.end()));
  }

 private:
  static std::vector<std::string> names_of(const std::vector<Port>& ports) {
    std::vector<std::string> names;
    names.reserve(ports.size());
    for (const Port& port : ports) names.push_back(port.name);
    return names;
  }

  Signature signature_;
  Runtime model_;
};

}  // namespace

bool has_core_ml() { return kHasCoreMl; }

std::unique_ptr<Engine> core_ml_engine(const ModelFile& file, const EngineOptions& options) {
  refuse_unless(options.outputs.empty() && options.entry.empty(),
                "the coreml engine runs only a whole model's main function");
  refuse_unless(file.outline().manifest.parts.empty(),
                "the coreml engine runs one file, and this model has several parts; the engines "
                "coreml-cpu, coreml-gpu and coreml-ane run those");
  if constexpr (kHasCoreMl) return std::make_unique<CoreMlEngine<apple::CoreMlModel>>(file);
  refuse("this build cannot run Core ML; on a Mac, configure it with -DPIPPIN_COREML=ON");
}

}  // namespace pippin
