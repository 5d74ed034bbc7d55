#include "targets/onnx/backend.h"

#include "edits/with_steps.h"
#include "formats/onnx/write/splice.h"
#include "formats/onnx/write/write.h"
#include "passes/legalise.h"

namespace pippin {
namespace {

class OnnxBackend : public Backend {
 public:
  explicit OnnxBackend(std::optional<int64_t> opset) : opset_(opset) {}

  std::string format() const override { return "ONNX"; }
  std::string target() const override { return onnx::OnnxTarget(opset()).name(); }
  std::string precision() const override { return {}; }

  std::vector<Obstacle> prepare(Model& model) override {
    if (!opset_) opset_ = onnx::default_opset(model.graph);
    std::vector<Obstacle> obstacles = legalise(model.graph, onnx::OnnxTarget(opset()));
    make_port_names_distinct(model);
    return obstacles;
  }

  void write(const Model& model, const std::string& path) const override {
    onnx::write(model, opset(), path);
  }

 private:
  int64_t opset() const { return opset_.value_or(0); }

  std::optional<int64_t> opset_;
};

class SpliceBackend : public OnnxBackend {
 public:
  SpliceBackend(const onnx::Splicer& splicer, const std::string& output)
      : OnnxBackend(splicer.opset()), splicer_(splicer), folder_(folder_of(output)) {}

  /// What the new nodes cannot do at the source's opset. The source's own are no concern.
  std::vector<Obstacle> legalise_steps(Graph& graph) const {
    std::vector<Obstacle> obstacles = legalise(graph, onnx::OnnxTarget(splicer_.opset()));
    std::erase_if(obstacles, [](const Obstacle& obstacle) {
      return obstacle.node.starts_with(onnx::SourceGraph::kName);
    });
    return obstacles;
  }

  std::vector<Obstacle> prepare(Model& model) override {
    std::vector<Obstacle> obstacles = legalise_steps(model.graph);
    splicer_.settle_ports(model);
    return obstacles;
  }

  void write(const Model& model, const std::string& path) const override {
    splicer_.write(model, path, folder_);
  }

 private:
  onnx::Splicer splicer_;
  std::string folder_;
};

Splice declined(std::string_view reason) {
  return {.notices = {fmt::format("the model's own nodes are written anew, since {}", reason)}};
}

}  // namespace

std::unique_ptr<Backend> onnx_backend(const ConvertOptions& options) {
  require(options.target.empty(), "--target is for Core ML; for ONNX there is --opset");
  const int64_t opset = options.opset.value_or(onnx::kNewestWrittenOpset);
  require(onnx::kOldestWrittenOpset <= opset && opset <= onnx::kNewestWrittenOpset,
          "--opset is from {} to {}, not {}", onnx::kOldestWrittenOpset, onnx::kNewestWrittenOpset,
          opset);
  return std::make_unique<OnnxBackend>(options.opset);
}

Splice plan_splice(const ModelFile& source, const ConvertOptions& options) {
  if (source.format() != Format::kOnnx || !options.output.ends_with(".onnx") || options.reexport)
    return {};
  if (!options.selection.outputs.empty()) return declined("--output cuts the graph");
  const onnx::Splicer splicer(source.file());
  const int64_t opset = splicer.opset();
  if (options.opset.value_or(opset) != opset)
    return declined(fmt::format("they are in opset {}", opset));

  Model model =
      load(with_steps_around_source(source, options.pipeline), options.selection, FreeSizes::kKeep);
  model.values.clear();
  tidy(model.graph);
  auto backend = std::make_unique<SpliceBackend>(splicer, options.output);
  const bool written = onnx::kOldestWrittenOpset <= opset && opset <= onnx::kNewestWrittenOpset;
  if (!written && (model.graph.nodes.size() > 1 || !options.renames.empty()))
    return declined(fmt::format("no node can be added in opset {}", opset));
  const std::vector<Obstacle> obstacles = backend->legalise_steps(model.graph);
  if (obstacles.empty()) return {std::move(backend), std::move(model)};
  return declined(fmt::format("they are in opset {}, and in {}, {}", opset, obstacles[0].node,
                              obstacles[0].reason));
}

}  // namespace pippin
