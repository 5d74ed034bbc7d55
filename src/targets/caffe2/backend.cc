#include "targets/caffe2/backend.h"

#include "formats/caffe2/read/read.h"
#include "formats/caffe2/write/write.h"
#include "passes/legalise.h"
#include "passes/optimise.h"

namespace pippin {
namespace {

Obstacles check_inputs(const Model& model) {
  Obstacles obstacles;
  for (const Port& port : model.signature.inputs) {
    if (caffe2::has_type(port.type)) continue;
    obstacles.push_back(
        {fmt::format("input '{}'", port.name), fmt::format("a blob cannot hold {}", port.type)});
  }
  return obstacles;
}

class Caffe2Backend : public Backend {
 public:
  Passes passes() override {
    return {optimise_pass(),
            each_function("legalise",
                          [](Graph& graph) { return legalise(graph, caffe2::Caffe2Target()); }),
            tolerant(each_function("check-ports", check_inputs)),
            each_function("name-ports", make_port_names_distinct), manifest_pass()};
  }

  void write(const Module& module, const std::string& path) const override {
    caffe2::write(module.main(), path);
  }

  OutputFacts facts() const override { return {"Caffe2", "Caffe2"}; }
  bool may_replace_folder(const std::string& path) const override { return caffe2::is_model(path); }
};

}  // namespace

std::unique_ptr<Backend> caffe2_backend(const TargetOptions& /*options*/) {
  return std::make_unique<Caffe2Backend>();
}

}  // namespace pippin
