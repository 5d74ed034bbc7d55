#include "targets/coreml/network/legalise.h"

#include "base/lists.h"
#include "formats/coreml/program/write/write.h"
#include "passes/legalise.h"
#include "targets/coreml/interface.h"
#include "targets/coreml/network/crops.h"
#include "targets/coreml/roles.h"
#include "targets/narrow.h"
#include "targets/overflow.h"
#include "tuning/precision.h"

namespace pippin {
namespace {

Obstacles fit_ports(Model& model, const coreml::Version& version) {
  Obstacles obstacles = fit_interface(model, {.has_fp16 = false});
  obstacles = chain(obstacles, coreml::check_interface(model.signature, version));
  for (const Port& port : model.signature.inputs) {
    if (version.spec < coreml::kIos12 && port.type.is_ranked() && !port.type.is_static())
      obstacles.push_back({fmt::format("input '{}'", port.name), "a flexible shape needs ios12"});
  }
  return obstacles;
}

}  // namespace

Passes network_passes(const std::function<const coreml::Version&()>& version) {
  const auto legalise_for_version = [version](Graph& graph) {
    return legalise(graph, *coreml::network_target(version()));
  };
  return {
      each_function("fit-ports", [version](Model& model) { return fit_ports(model, version()); }),
      tolerant(each_function("check-integers", find_overflow)),
      tolerant(each_function("widen", compute_in_fp32)),
      tolerant(each_function("legalise", legalise_for_version)),
      each_function("narrow", narrow_to_32_bits),
      each_function("legalise-again", legalise_for_version),
      each_function("delay-new-crops",
                    [=](Graph& graph) {
                      return delay_crops(graph) ? legalise_for_version(graph) : Obstacles();
                    }),
      each_function("name-ports",
                    [](Model& model) {
                      coreml::make_names_legal(model.signature);
                      update_output_types(model);
                    }),
  };
}

Obstacles legalise_network(Model& model, const coreml::Version& version) {
  Module module(std::move(model));
  Diagnostics found =
      run_passes(module, network_passes([&]() -> const coreml::Version& { return version; }));
  model = std::move(module.main());
  model.notices.add(found.notices);
  return found.obstacles;
}

}  // namespace pippin
