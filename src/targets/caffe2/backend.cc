#include "targets/caffe2/backend.h"

#include "base/lists.h"
#include "formats/caffe2/read/read.h"
#include "formats/caffe2/write/write.h"
#include "passes/legalise.h"

namespace pippin {
namespace {

class Caffe2Backend : public Backend {
 public:
  std::string format() const override { return "Caffe2"; }
  std::string target() const override { return "Caffe2"; }
  std::string precision() const override { return {}; }
  bool may_replace_folder(const std::string& path) const override { return caffe2::is_model(path); }

  std::vector<Obstacle> prepare(Model& model) override {
    std::vector<Obstacle> obstacles = legalise(model.graph, caffe2::Caffe2Target());
    for (const Port& port : model.signature.inputs) {
      if (caffe2::has_type(port.type)) continue;
      obstacles.push_back(
          {fmt::format("input '{}'", port.name), fmt::format("a blob cannot hold {}", port.type)});
    }
    make_port_names_distinct(model);
    return obstacles;
  }

  void write(const Model& model, const std::string& path) const override {
    caffe2::write(model, path);
  }
};

}  // namespace

std::unique_ptr<Backend> caffe2_backend(const ConvertOptions& options) {
  require(options.target.empty(), "--target is for Core ML");
  return std::make_unique<Caffe2Backend>();
}

}  // namespace pippin
