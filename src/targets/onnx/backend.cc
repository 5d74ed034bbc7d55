#include "targets/onnx/backend.h"

#include "base/option.h"
#include "edits/with_steps.h"
#include "formats/onnx/write/splice.h"
#include "formats/onnx/write/write.h"
#include "passes/legalise.h"
#include "passes/optimise.h"

namespace pippin {
namespace {

bool is_written(int64_t opset) {
  return onnx::kOldestWrittenOpset <= opset && opset <= onnx::kNewestWrittenOpset;
}

/// What the new nodes cannot do at the opset. The source's own are no concern.
Obstacles legalise_new_nodes(Graph& graph, int64_t opset) {
  Obstacles obstacles = legalise(graph, onnx::OnnxTarget(opset));
  std::erase_if(obstacles, [](const Obstacle& obstacle) {
    return obstacle.node.starts_with(onnx::SourceGraph::kName);
  });
  return obstacles;
}

class OnnxBackend : public Backend {
 public:
  explicit OnnxBackend(const TargetOptions& options) : options_(options.onnx) {
    require(is_written(options_.opset.value_or(onnx::kNewestWrittenOpset)),
            "{} is from {} to {}, not {}", Option{"opset"}, onnx::kOldestWrittenOpset,
            onnx::kNewestWrittenOpset, opset());
  }

  std::optional<Model> adopt(const ModelFile& source, const Selection& selection,
                             const Edits& edits, Notices& notices) override {
    if (source.format().name != "ONNX" || options_.reexport) return {};
    const auto declined = [&](const std::string& reason) {
      notices.add("nodes_rewritten", "the model's own nodes are written anew, since {}", reason);
      return std::nullopt;
    };
    if (!selection.outputs.empty())
      return declined(fmt::format("{} cuts the graph", Option{"output"}));
    if (edits.strips_metadata) return declined("they may hold notes of their own");
    const onnx::Splicer splicer(source.file());
    const int64_t own = splicer.opset();
    if (options_.opset.value_or(own) != own)
      return declined(fmt::format("they are in opset {}", own));

    Model model =
        load(with_steps_around_source(source, edits.pipeline), selection, FreeSizes::kKeep);
    model.values.clear();
    tidy(model.graph);
    if (!is_written(own) && (model.graph.nodes.size() > 1 || !edits.renames.empty()))
      return declined(fmt::format("no node can be added in opset {}", own));
    if (const Obstacles found = legalise_new_nodes(model.graph, own); !found.empty())
      return declined(
          fmt::format("they are in opset {}, and in {}, {}", own, found[0].node, found[0].reason));
    splicer_ = splicer;
    options_.opset = own;
    return model;
  }

  Passes passes() override {
    const auto legalise_for_opset = [this](Graph& graph) {
      if (!options_.opset) options_.opset = onnx::default_opset(graph);
      return legalise_new_nodes(graph, opset());
    };
    const auto name_ports = [this](Model& model) {
      splicer_ ? splicer_->settle_ports(model) : make_port_names_distinct(model);
    };
    return {optimise_pass(), each_function("legalise", legalise_for_opset),
            each_function("name-ports", name_ports), manifest_pass()};
  }

  void write(const Module& module, const std::string& path) const override {
    if (splicer_) return splicer_->write(module.main(), path);
    onnx::write(module.main(), opset(), path);
  }

  OutputFacts facts() const override { return {"ONNX", onnx::OnnxTarget(opset()).name()}; }
  bool writes_foreign_nodes() const override { return splicer_.has_value(); }

 private:
  int64_t opset() const { return options_.opset.value_or(0); }

  OnnxOptions options_;
  std::optional<onnx::Splicer> splicer_;
};

}  // namespace

std::unique_ptr<Backend> onnx_backend(const TargetOptions& options) {
  return std::make_unique<OnnxBackend>(options);
}

}  // namespace pippin
