#include "engines/original.h"

#include "base/by_name.h"
#include "base/lists.h"
#include "ir/ports.h"
#include "runtime/own_ops.h"

namespace pippin {
namespace {

/// One function of the original, with the values of the inputs that became constants.
struct OriginalFunction {
  Original original;
  std::string name;
  Signature signature;
  Arrays constants;

  Tensors operator()(const Tensors& inputs) const {
    Arrays feeds = constants;
    for (size_t i = 0; i < inputs.size(); ++i)
      feeds.push_back({signature.inputs[i].name, inputs[i]});
    const Arrays given = original.predict(name, feeds);
    const ByName<Array> by_name(given);
    size_t state = without_state(signature.inputs).size();
    Tensors results;
    for (const Port& port : signature.outputs) {
      const Tensor unchanged = port.is_state() ? inputs.at(state++) : Tensor();
      const Array* result = by_name.find(port.name);
      results.push_back(result != nullptr ? result->tensor : unchanged);
      require_declared(port, results.back());
    }
    return results;
  }

  void require_declared(const Port& port, const Tensor& result) const {
    if (!result) throw UnlikeItsExport(fmt::format("{} gives no '{}'", original.name, port.name));
    if (port.type.is_ranked() && !admits(port.type, result.shape()))
      throw UnlikeItsExport(fmt::format("{} gives '{}' the shape {}, but its export has {}",
                                        original.name, port.name, result.shape(), port.type));
  }
};

}  // namespace

ModelFile run_by(const Original& original, const ModelFile& source) {
  const auto read = [original, source](ReadOptions options) {
    Arrays constants;
    options.configure = [&constants, configure = options.configure](const Port& port) {
      InputSetting setting = configure ? configure(port) : InputSetting{port.type};
      if (setting.value) constants.push_back({port.name, setting.value});
      return setting;
    };
    Model model = source.read(options);
    Builder b(options.folder);
    Values inputs;
    for (const Port& port : model.signature.inputs)
      inputs.push_back(b.parameter(port.type, port.name));
    External call{.run = OriginalFunction{original, model.function, model.signature, constants}};
    for (const Port& port : model.signature.outputs) call.results.push_back(port.type);
    model.values.clear();
    model.graph = b.finish(b.add_node(call, inputs));
    return model;
  };
  // The export's graph has told what the ports mean, and a call has nothing to add.
  return source.read_through(read).described_by({});
}

}  // namespace pippin
