// The two functions of an external delegate, and the callbacks behind them. No exception leaves
// this file.
#include <atomic>

#include "delegate/kernel.h"
#include "delegate/partition.h"

namespace pippin::delegate {
namespace {

struct Plugin {
  c::Delegate delegate;
  Settings settings;
  std::atomic<int> partition_count = 0;
};

/// The graph whose nodes are being replaced. TFLite passes a new kernel nothing of its caller's.
thread_local std::shared_ptr<const HostGraph> graph_in_hand;

template <class Work, class Report>
c::Status guarded(const Work& work, const Report& report) noexcept {
  try {
    work();
    return c::Status::kOk;
  } catch (const std::exception& error) {
    report(error.what());
  } catch (...) {
    report("unknown failure");
  }
  return c::Status::kError;
}

template <class Work>
c::Status guarded_in(c::Context* context, const Work& work) noexcept {
  return guarded(work, [&](const char* message) {
    context->report_error(context, "Pippin delegate: %s", message);
  });
}

Kernel& kernel_of(const c::Node* node) {
  require(node->user_data != nullptr, "the partition could not be set up");
  return *static_cast<Kernel*>(node->user_data);
}

void* create_kernel(c::Context* context, const char* buffer, size_t /*length*/) {
  std::unique_ptr<Kernel> kernel;
  guarded_in(context, [&] {
    const auto& partition = *reinterpret_cast<const c::DelegateParams*>(buffer);
    auto& plugin = *static_cast<Plugin*>(partition.delegate->data);
    require(graph_in_hand, "a partition was made outside the delegate's preparation");
    const std::string name = fmt::format("partition_{}", plugin.partition_count++);
    kernel = std::make_unique<Kernel>(graph_in_hand, plugin.settings, partition, name);
  });
  return kernel.release();
}

void destroy_kernel(c::Context* /*context*/, void* kernel) { delete static_cast<Kernel*>(kernel); }

c::Status prepare_kernel(c::Context* context, c::Node* node) {
  return guarded_in(context, [&] { kernel_of(node).prepare(*context); });
}

c::Status invoke_kernel(c::Context* context, c::Node* node) {
  return guarded_in(context, [&] { kernel_of(node).invoke(*context); });
}

c::Status claim_nodes(c::Context* context, c::Delegate* delegate) {
  static constexpr c::Registration kKernel{.init = create_kernel,
                                           .free = destroy_kernel,
                                           .prepare = prepare_kernel,
                                           .invoke = invoke_kernel,
                                           .builtin_code = c::kDelegateCode,
                                           .custom_name = "PippinCoreML",
                                           .version = 1};
  const c::Status status = guarded_in(context, [&] {
    graph_in_hand = std::make_shared<HostGraph>(*context);
    const Settings& settings = static_cast<Plugin*>(delegate->data)->settings;
    const IntArray nodes = to_array(choose_nodes(*context, *graph_in_hand, settings));
    require(
        context->replace_node_subsets(context, kKernel, nodes.get(), delegate) == c::Status::kOk,
        "TFLite could not replace the nodes");
  });
  graph_in_hand.reset();
  return status;
}

c::Delegate* create(const char* const* keys, const char* const* values, size_t count) {
  auto plugin = std::make_unique<Plugin>();
  for (size_t i = 0; i < count; ++i) {
    require(keys != nullptr && values != nullptr && keys[i] != nullptr && values[i] != nullptr,
            "option {} is null", i);
    plugin->settings.set(keys[i], values[i]);
  }
  check_settings(plugin->settings);
  plugin->delegate = {
      .data = plugin.get(), .prepare = claim_nodes, .flags = c::kAllowDynamicTensors};
  return &plugin.release()->delegate;
}

}  // namespace

extern "C" {

/// Null after a failure, which goes to `report_error` if there is one.
[[gnu::visibility("default")]] c::Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count,
    void (*report_error)(const char* message)) {
  c::Delegate* delegate = nullptr;
  guarded([&] { delegate = create(keys, values, count); },
          [&](const char* message) {
            if (report_error != nullptr) report_error(message);
          });
  return delegate;
}

[[gnu::visibility("default")]] void tflite_plugin_destroy_delegate(c::Delegate* delegate) {
  if (delegate != nullptr) delete static_cast<Plugin*>(delegate->data);
}

}  // extern "C"

}  // namespace pippin::delegate
