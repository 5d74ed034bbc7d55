#include "engines/hosted_engine.h"

#include "base/lists.h"
#include "data/feeds.h"
#include "engines/host.h"
#include "ir/ports.h"
#include "ops/index.h"
#include "runtime/evaluate.h"
#include "sources/split_model.h"

namespace pippin {
namespace {

constexpr auto kRuntimes = std::to_array<HostedRuntime>({
    {"coreai", "Core AI", "Apple's Core AI runtime"},
    {"coreai-cpu", "Core AI", "Core AI on the CPU"},
    {"coreai-gpu", "Core AI", "Core AI with the GPU preferred"},
    {"coreai-ane", "Core AI", "Core AI with the Neural Engine preferred"},
    {"coreml-cpu", "Core ML", "Core ML on the CPU"},
    {"coreml-gpu", "Core ML", "Core ML on the GPU and the CPU"},
    {"coreml-ane", "Core ML", "Core ML on the Neural Engine and the CPU"},
});

/// A row for each port: its name and its role.
Tensor listing(const std::vector<Port>& ports) {
  std::vector<std::string> texts;
  for (const Port& port : ports) texts.insert(texts.end(), {port.name, enum_name(port.role)});
  return Tensor::from_strings({std::ssize(ports), 2}, texts);
}

class HostedEngine : public Engine {
 public:
  HostedEngine(const HostedRuntime& runtime, std::string function, Signature signature,
               std::shared_ptr<Host> host)
      : runtime_(runtime),
        host_(std::move(host)),
        function_(std::move(function)),
        signature_(std::move(signature)) {
    // The host keeps the state.
    std::erase_if(signature_.inputs, std::mem_fn(&Port::is_state));
    std::erase_if(signature_.outputs, std::mem_fn(&Port::is_state));
  }

  std::string description() const override { return std::string(runtime_.description); }

  Arrays predict(const Arrays& inputs) override {
    const Arrays results = host_->exchange(request_for(inputs));
    Arrays outputs;
    for (const Port& port : signature_.outputs)
      outputs.push_back({port.name, as_declared(results.at(outputs.size()).tensor, port)});
    return outputs;
  }

 private:
  Arrays request_for(const Arrays& inputs) const {
    require_all_used(signature_.inputs, inputs);
    const Feeds feeds(inputs, /*loose_rank=*/runtime_.format == "Core ML");
    Arrays request;
    std::vector<Port> fed;
    for (const Port& port : signature_.inputs) {
      const bool is_optional = port.type.kind() == Type::Kind::kOptional;
      refuse_unless(port.type.is_tensor() || is_optional, "the {} engine cannot pass {}",
                    runtime_.name, port.type);
      const Datum given = feeds.of(port);
      if (is_optional && given.items.empty()) continue;
      request.push_back(
          {std::to_string(fed.size()), is_optional ? given.items.front().tensor : given.tensor});
      fed.push_back(port);
    }
    request.push_back({"function", Tensor::from_strings({1}, {function_})});
    request.push_back({"inputs", listing(fed)});
    request.push_back({"outputs", listing(signature_.outputs)});
    if (signature_.labels) request.push_back({"labels", signature_.labels});
    return request;
  }

  Tensor as_declared(const Tensor& result, const Port& port) const {
    if (!port.type.is_tensor() || port.type.dtype() == result.dtype()) return result;
    const bool is_position = port.role == Port::Role::kLabel && port.type.dtype() == DType::kString;
    return is_position ? evaluate(Gather{.axis = 0}, {signature_.labels, result}).front()
                       : result.cast(port.type.dtype());
  }

  const HostedRuntime& runtime_;
  std::shared_ptr<Host> host_;
  std::string function_;
  Signature signature_;
};

/// Runs the parts of a split model in turn. Each takes what it lists of the model's inputs and of
/// the earlier parts' outputs.
class PartsEngine : public Engine {
 public:
  struct Part {
    std::vector<Port> inputs;
    std::unique_ptr<Engine> engine;
  };

  PartsEngine(std::vector<Port> inputs, std::vector<Part> parts)
      : inputs_(std::move(inputs)), parts_(std::move(parts)) {}

  std::string description() const override { return parts_.front().engine->description(); }

  Arrays predict(const Arrays& inputs) override {
    require_all_used(inputs_, inputs);
    Arrays known = inputs;
    Arrays outputs;
    for (const Part& part : parts_) {
      Arrays own = known;
      std::erase_if(own, [&](const Array& array) {
        return std::ranges::none_of(part.inputs, [&](const Port& port) {
          return array.name == port.name || array.name == port.name_in_source();
        });
      });
      outputs = part.engine->predict(own);
      known = chain(std::move(known), outputs);
    }
    return outputs;
  }

 private:
  std::vector<Port> inputs_;
  std::vector<Part> parts_;
};

}  // namespace

std::span<const HostedRuntime> hosted_runtimes() { return kRuntimes; }

std::unique_ptr<Engine> hosted_engine(const HostedRuntime& runtime, const ModelFile& file,
                                      const EngineOptions& options) {
  require(file.format().name == runtime.format, "the {} engine runs only {} models", runtime.name,
          runtime.format);
  refuse_unless(options.outputs.empty(), "the {} engine gives only a model's own outputs",
                runtime.name);
  const Model whole = file.read({.entry = options.entry});
  const auto open = [&](const std::string& path, Signature signature) {
    std::shared_ptr<Host>& host = options.state->hosts[path];
    if (!host) host = std::make_shared<Host>(std::string(runtime.name), path);
    return std::make_unique<HostedEngine>(runtime, whole.function, std::move(signature), host);
  };
  if (whole.manifest.parts.empty()) return open(file.path(), whole.signature);

  std::vector<std::string> paths{file.path()};
  for (const std::string& name : whole.manifest.parts)
    paths.push_back(path_of_part(file.path(), name));
  std::vector<PartsEngine::Part> parts;
  for (const std::string& path : paths) {
    const Function own = ModelFile(path).own_outline().variants_of(whole.function).at(0);
    const Tensor labels = &path == &paths.back() ? whole.signature.labels : Tensor();
    parts.push_back({own.inputs, open(path, {own.inputs, own.outputs, labels})});
  }
  return std::make_unique<PartsEngine>(without_state(whole.signature.inputs), std::move(parts));
}

}  // namespace pippin
