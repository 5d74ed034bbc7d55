#include "edits/functions.h"

#include <algorithm>
#include <set>

#include "base/limits.h"
#include "base/option.h"
#include "decoders/caches.h"
#include "decoders/decoder.h"
#include "decoders/padded_text.h"
#include "decoders/stacking.h"
#include "edits/shared_state.h"
#include "ir/names.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/sizes.h"
#include "passes/optimise.h"
#include "runtime/evaluate.h"
#include "sources/decoder_config.h"
#include "sources/export_folder.h"

namespace pippin {
namespace {

constexpr size_t kMostFunctions = 64;

/// By the name of a dimension.
using Sizes = std::map<std::string, int64_t>;

bool computes_sizes(const Model& model) {
  Graph graph = Rewriter(folder()).run(model.graph);
  optimise(graph);
  bool found = false;
  for_each_node(graph, [&](const Node& node) { found = found || node.as<ShapeOf>() != nullptr; });
  return found;
}

/// Whether the default shapes have these sizes for the dimensions that are listed.
bool is_default(const Sizes& sizes, const Model& model, const Selection& selection) {
  for (const auto& [name, shape] : selection.default_shapes) {
    const Dims& declared =
        model.signature.inputs.at(index_of(model.signature.inputs, name)).type.shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto listed = sizes.find(to_string(declared[axis]));
      if (listed != sizes.end() && listed->second != shape[axis]) return false;
    }
  }
  return true;
}

std::string identifier(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return std::isalpha(static_cast<unsigned char>(name.front())) != 0 ? name : "function_" + name;
}

class Loader {
 public:
  /// `kept` is the outline of a source that was converted itself, whose functions all stay.
  Loader(ModelFile file, Outline kept, const Edits& edits, bool output_holds_functions)
      : file_(std::move(file)),
        kept_(std::move(kept)),
        edits_(edits),
        may_add_functions_(output_holds_functions) {}

  Module load_all(const Selection& selection) {
    const std::vector<std::string> entries = entries_for(selection);
    if (entries.size() == 1) add_entry(selection);
    if (entries.size() > 1) add_entries(entries, selection);
    require_decoder();
    if (kept_.manifest.decoding) unstack_states(module_);

    Manifest& manifest = module_.manifest();
    for (Model& model : module_.functions) {
      module_.main().metadata.custom.insert(model.metadata.custom.begin(),
                                            model.metadata.custom.end());
      if (model.manifest.decoding) manifest.decoding = model.manifest.decoding;
      manifest.applied.bound.insert(model.manifest.applied.bound.begin(),
                                    model.manifest.applied.bound.end());
      if (!edits_.state && edits_.carried.empty())
        pass_state_unless_kept(model, may_add_functions_);
    }
    manifest.function_sources = sources_;
    if (module_.functions.size() == 1) return std::move(module_);
    declare_state_alike(module_);

    return std::move(module_);
  }

 private:
  void require_decoder() const {
    require(
        !edits_.state || has_decoder_,
        "{}: the model has no cache, which is an input that an output extends along a free axis",
        Option{"state"});
  }

  std::vector<std::string> entries_for(const Selection& selection) const {
    std::vector<std::string> names = file_.parts();
    if (edits_.all_signatures || !kept_.functions.empty()) names = file_.read({}).functions;
    if (edits_.state && names == file_.own_parts() && holds_prefill(names))
      return {selection.entry};
    return names.size() > 1 && selection.entry.empty() ? names : std::vector{selection.entry};
  }

  /// Each takes those of the settings that name its inputs.
  void add_entries(const std::vector<std::string>& entries, const Selection& whole) {
    require(whole.outputs.empty(), "{} needs one function; choose it with {}", Option{"output"},
            Option{"signature"});
    kFunctionLimit.enforce(std::ssize(entries));
    for (const std::string& entry : entries) names_.take(entry);
    std::set<std::string> known;
    for (const std::string& entry : entries) {
      const std::vector<Port> inputs = file_.read({.entry = entry}).signature.inputs;
      std::set<std::string> names;
      for (const Port& port : inputs) {
        names.insert(port.name);
        for (const Dim& size : port.type.is_ranked() ? port.type.shape() : Dims())
          names.insert(to_string(size));
      }
      Selection own = whole;
      own.entry = entry;
      own.shapes.insert(state_shapes_.begin(), state_shapes_.end());
      const auto is_foreign = [&](const auto& setting) { return !names.contains(setting.first); };
      std::erase_if(own.shapes, is_foreign);
      std::erase_if(own.dims, is_foreign);
      std::erase_if(own.default_shapes, is_foreign);
      std::erase_if(own.bindings, is_foreign);
      // What makes the decoder's embeddings takes as many tokens as it does.
      if (embedded_chunk_ > 0 && inputs.size() == 1 && text_input(inputs) != nullptr &&
          own.dims.empty())
        own.shapes.try_emplace(
            inputs[0].name, std::vector<ShapeRange>{{{1, 1}, {embedded_chunk_, embedded_chunk_}}});
      for (const auto& [name, size] : longest_encoder_) {
        if (own.dims.contains(name)) own.dims[name] = {{size, size}};
      }
      prefix_ = entry;
      in_context(entry, [&] { add_entry(own); });
      known.merge(names);
    }
    const auto require_known = [&](const auto& settings) {
      for (const auto& [name, setting] : settings)
        require(known.contains(name), "no function has an input or a dimension '{}'", name);
    };
    require_known(whole.shapes);
    require_known(whole.dims);
    require_known(whole.default_shapes);
    require_known(whole.bindings);
  }

  void add_entry(const Selection& selection) {
    const std::optional<Decoder> decoder =
        edits_.state ? Decoder::open(file_, selection, *edits_.state) : std::nullopt;
    has_decoder_ = has_decoder_ || decoder;
    if (prefix_.empty()) require_decoder();
    if (!decoder) return add_at_each_size(selection);
    std::vector<Decoder::Chunk> chunks = decoder->chunks(edits_.chunks);
    note_what_feeds(*decoder, chunks.front());
    std::optional<Decoder::Chunk> prompt;
    if (edits_.last_logits)
      prompt = in_context(to_string(Option{"last-logits"}),
                          [&] { return Decoder::for_prompts(chunks.front()); });
    // Another decoder has caches of its own length.
    const auto settled = state_shapes_;
    const bool is_alone = chunks.size() == 1 && !prompt;
    for (auto& [length, model] : chunks)
      add(std::move(model), selection, is_alone ? "" : fmt::format("chunk_{}", length));
    if (prompt) add(std::move(prompt->model), selection, fmt::format("prompt_{}", prompt->length));
    state_shapes_ = settled;
  }

  void note_what_feeds(const Decoder& decoder, const Decoder::Chunk& longest) {
    const std::vector<Port>& inputs = longest.model.signature.inputs;
    const auto is_mask = [](const Port& port) { return port.means(Meaning::kMask); };
    refuse_unless(longest_encoder_.empty() || std::ranges::any_of(inputs, is_mask),
                  "it has no mask for its encoder's padding, so give the encoder one length");
    if (!inputs.front().means(Meaning::kEmbedding)) return;
    embedded_chunk_ = longest.length;
    takes_pictures_ = !decoder.has_positions_on_axes();
  }

  /// The features of a picture take the place of a token's embeddings.
  void note_image_token(Model& vision) const {
    const std::optional<int64_t> token = DecoderConfig::beside(file_).image_token;
    if (!token || text_input(vision.signature.inputs) != nullptr) return;
    if (!takes_pictures_)
      return vision.notices.add("text_positions",
                                "the decoder numbers its positions as those of a text, which a "
                                "picture's are not, so it is right for text alone");
    vision.signature.outputs.at(0).info = {
        .meaning = Meaning::kEmbedding, .origin = Origin::kSource, .special_tokens = {*token}};
  }

  /// Each length gets a function, the longest last, and all fill the state of the longest.
  void add_encoder_at_each_length(Selection selection) {
    for (auto& [name, sizes] : selection.dims) std::ranges::sort(sizes, {}, &SizeRange::lowest);
    const std::vector<Sizes> choices = listed_sizes(selection);
    const size_t first = module_.functions.size();
    for (const Sizes& choice : choices) add_at(choice, selection);
    for (size_t i = first; i + 1 < module_.functions.size(); ++i)
      pad_state_like(module_.functions[i], module_.functions.back().signature);
    longest_encoder_ = choices.back();
  }

  void add_at(const Sizes& choice, const Selection& selection) {
    Selection fixed = selection;
    fixed.default_shapes.clear();
    std::vector<std::string> words;
    for (const auto& [name, size] : choice) {
      fixed.dims[name] = {{size, size}};
      words.push_back(fmt::format("{}_{}", name, size));
    }
    add(load(file_, fixed, FreeSizes::kSettle), selection, join(words, "_"));
  }

  /// Lists of shapes suit the Neural Engine only if nothing inside is computed from them.
  void add_at_each_size(const Selection& selection) {
    Model model = load(file_, selection, FreeSizes::kSettle);
    if (embedded_chunk_ > 0) note_image_token(model);
    std::vector<Sizes> choices = listed_sizes(selection);
    if (choices.size() > 1 && edits_.state && keeps_state(model.signature))
      return add_encoder_at_each_length(selection);
    if (choices.size() == 1 || choices.size() > kMostFunctions || !may_add_functions_ ||
        keeps_state(model.signature) || !computes_sizes(model))
      return add(std::move(model), selection, "");

    if (!selection.default_shapes.empty())
      std::stable_partition(choices.begin(), choices.end(), [&](const auto& choice) {
        return is_default(choice, model, selection);
      });
    for (const Sizes& choice : choices) add_at(choice, selection);
    module_.functions.back().notices.add(
        "function_per_size",
        "the model computes with its sizes, so each listed size gets a function of its own");
  }

  /// An entry's own name goes to no other function, so that it never picks the wrong one.
  std::string function_name(const std::string& wish, Notices& notices) {
    if (wish == prefix_ && identifier(wish) == wish) return wish;
    const std::string name = names_.fresh(identifier(wish));
    if (name != identifier(wish))
      notices.add("function_renamed", "'{}' is taken, so '{}' becomes the function '{}'",
                  identifier(wish), wish, name);
    return name;
  }

  void add(Model model, const Selection& selection, const std::string& variant) {
    kFunctionLimit.enforce(std::ssize(module_.functions) + 1);
    std::vector<std::string> words{prefix_, variant};
    std::erase(words, "");
    model.function = words.empty() ? "" : function_name(join(words, "_"), model.notices);
    sources_[model.function] = kept_.manifest.source_of(selection.entry);
    for (const Port& port : model.signature.inputs) {
      if (!port.is_state() || !port.type.is_static()) continue;
      ShapeRange& shape = (state_shapes_[port.name] = {{}}).front();
      for (const int64_t size : to_ints(port.type.shape())) shape.push_back({size, size});
    }
    module_.functions.push_back(std::move(model));
  }

  ModelFile file_;
  Outline kept_;
  const Edits& edits_;
  bool may_add_functions_;
  Module module_;
  Names names_;
  std::string prefix_;
  bool has_decoder_ = false;
  int64_t embedded_chunk_ = 0;  ///< The longest chunk of a decoder that takes embeddings.
  bool takes_pictures_ = false;
  Sizes longest_encoder_;  ///< Of an encoder with a list of lengths.
  std::map<std::string, std::string> sources_;
  /// Functions share their state, so the first to have one settles its shape.
  std::map<std::string, std::vector<ShapeRange>> state_shapes_;
};

}  // namespace

Module load_functions(const ModelFile& source, const Selection& selection, const Edits& edits,
                      bool output_holds_functions) {
  Selection of_whole = selection;
  if (!edits.pipeline.empty()) of_whole.outputs.clear();
  return Loader(whole_source(source, selection, edits), source.outline(), edits,
                output_holds_functions)
      .load_all(of_whole);
}

}  // namespace pippin
