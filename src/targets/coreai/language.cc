#include "targets/coreai/language.h"

#include <filesystem>

#include "base/option.h"
#include "base/output.h"
#include "decoders/decoder.h"
#include "decoders/growing.h"
#include "formats/coreai/bundle.h"
#include "formats/coreai/schema.h"
#include "ir/inline.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"
#include "sources/export_folder.h"
#include "sources/old_output.h"
#include "targets/coreai/narrow.h"
#include "targets/coreai/sizes.h"

namespace pippin {
namespace {

namespace fs = std::filesystem;

/// The runtime refuses a folder whose name ends in .aimodel.
fs::path bundle_beside(fs::path model) {
  if (!model.has_filename()) model = model.parent_path();
  return model.replace_filename(model.stem().string() + "_bundle");
}

void link_or_copy(const fs::path& file, const fs::path& destination) {
  std::error_code error;
  fs::create_directories(destination.parent_path(), error);
  fs::create_hard_link(file, destination, error);
  if (error) fs::copy_file(file, destination, error);
  require(!error, "cannot write {}: {}", destination.string(), error.message());
}

}  // namespace

std::optional<Model> read_for_language_runtime(const ModelFile& source, const Selection& selection,
                                               const Edits& edits, Notices& notices) {
  if (edits.task != "generate" || !edits.state || !edits.chunks.empty() || edits.last_logits)
    return {};
  try {
    const ModelFile whole = whole_source(source, selection, edits);
    refuse_unless(whole.parts().size() <= 1 || holds_prefill(whole.parts()),
                  "it has several functions");
    refuse_unless(edits.pipeline.empty(), "it has steps");
    const std::optional<Decoder> decoder = Decoder::open(whole, selection, *edits.state);
    if (!decoder) return {};
    Model model = decoder->with_growing_caches();
    model.function.clear();
    return model;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kUnsupported) throw;
    notices.add("no_bundle",
                "Apple's language runtime cannot drive this decoder, so it gets functions for "
                "chunks and no bundle: {}",
                error.what());
    return {};
  }
}

Obstacles fit_language_runtime(Model& model) {
  if (!has_growing_caches(model.manifest)) return {};
  const int64_t capacity = model.manifest.decoding.value().capacity;
  std::vector<Port>& inputs = model.signature.inputs;
  const Dim count = inputs.at(0).type.shape().at(1);
  const Dim total = Dim::symbol("total_length", 1, capacity);
  inputs.at(1) = {.name = "position_ids",
                  .type = {DType::kInt32, {1, total}},
                  .description = "The numbers from 0 on, one for each token so far."};
  for (Port* cache : {&inputs.at(2), &inputs.at(3)}) {
    Dims shape = cache->type.shape();
    shape.at(kStackedPositionAxis) = Dim::symbol("cache_length", 1, capacity);
    cache->type = cache->type.with_shape(shape);
  }

  Builder b(folder());
  Values arguments;
  for (const Port& port : inputs) arguments.push_back(b.parameter(port.type, port.name));
  arguments[1] = cast(sizes(b, {total - count}), DType::kInt32);
  Values results = inline_graph(b, model.graph, arguments);
  const Value logits = results.front();
  refuse_unless(logits.rank() == 3 && logits.dim(2).is_static() && may_equal(logits.dim(1), count),
                "Apple's language runtime takes logits for each token, and these are {}; give {}",
                logits.type(), Option{"chunk", "1,64"});
  results.front() = cast(logits, DType::kFloat16);
  for (size_t i = 0; i < results.size(); ++i) model.signature.outputs[i].type = results[i].type();
  model.graph = b.finish(results);
  tidy(model.graph);
  model.metadata.custom[coreai::kCapacityKey] = std::to_string(capacity);
  compute_shapes_from_inputs(model.graph);
  return narrow_for_core_ai(model);
}

void write_bundle(const Model& model, const std::string& path, const std::string& output,
                  Notices& notices) {
  const fs::path destination = bundle_beside(output);
  require(!fs::exists(destination) || coreai::is_bundle(destination),
          "the output needs the name {}, which belongs to no earlier output", destination.string());
  require_nothing_lost(destination, "");

  const fs::path bundle = bundle_beside(path);
  const fs::path asset = fs::path(path).filename();
  for (const char* file : {coreai::kProgramFile, coreai::kHashFile, coreai::kMetadataFile})
    link_or_copy(fs::path(path) / file, bundle / asset / file);
  for (const std::string& file : model.manifest.files)
    link_or_copy(path_within(path, file), bundle / file);
  const int64_t words = model.signature.outputs.front().type.shape().back().value();
  write_file(bundle / coreai::kMetadataFile,
             coreai::encode_bundle({asset, words, model.manifest.decoding.value().capacity}));
  notices.add("bundle_written",
              "{} holds the same model as the bundle that Apple's language runtime loads; an app "
              "needs only that folder",
              destination.string());
}

}  // namespace pippin
