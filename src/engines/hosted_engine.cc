#include "engines/hosted_engine.h"

#include "data/feeds.h"
#include "engines/host.h"
#include "ops/index.h"
#include "runtime/evaluate.h"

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
  HostedEngine(const HostedRuntime& runtime, const ModelFile& file, const std::string& entry,
               std::shared_ptr<Host> host)
      : runtime_(runtime), host_(std::move(host)) {
    const Model model = file.read({.entry = entry});
    function_ = model.function;
    signature_ = model.signature;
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

}  // namespace

std::span<const HostedRuntime> hosted_runtimes() { return kRuntimes; }

std::unique_ptr<Engine> hosted_engine(const HostedRuntime& runtime, const ModelFile& file,
                                      const EngineOptions& options) {
  require(file.format().name == runtime.format, "the {} engine runs only {} models", runtime.name,
          runtime.format);
  refuse_unless(options.outputs.empty(), "the {} engine gives only a model's own outputs",
                runtime.name);
  std::shared_ptr<Host>& host = options.state->host;
  if (!host) host = std::make_shared<Host>(std::string(runtime.name), file.path());
  return std::make_unique<HostedEngine>(runtime, file, options.entry, host);
}

}  // namespace pippin
