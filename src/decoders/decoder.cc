#include "decoders/decoder.h"

#include <algorithm>

#include "base/lists.h"
#include "base/option.h"
#include "data/file_names.h"
#include "decoders/cache_updates.h"
#include "decoders/caches.h"
#include "decoders/growing.h"
#include "decoders/last_logits.h"
#include "decoders/memories.h"
#include "decoders/probe.h"
#include "decoders/routing.h"
#include "decoders/widening.h"
#include "decoders/windows.h"
#include "ir/ports.h"
#include "passes/attention.h"
#include "runtime/evaluate.h"
#include "sources/binding.h"
#include "sources/decoder_config.h"
#include "sources/export_folder.h"

namespace pippin {
namespace {

constexpr int64_t kUsualChunk = 64;
/// The shortest chunk that shows whether a position sees the next.
constexpr int64_t kProbedChunk = 2;

std::string symbol_name(const Dim& size) {
  return size.as_atom() != nullptr ? size.as_atom()->name : "";
}

/// Exporters leave sizes of a cache free that its attention fixes.
void select_sizes_of_caches(const Model& model, Selection& selection) {
  for (const Cache& cache : find_caches(model.graph)) {
    const Dims& declared = model.signature.inputs[cache.input].type.shape();
    const Dims shape = cache.shape_in(model.graph);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis].is_static() || symbol_name(declared[axis]).empty()) continue;
      const int64_t size = shape[axis].value();
      selection.dims.try_emplace(symbol_name(declared[axis]), std::vector<SizeRange>{{size, size}});
    }
  }
}

/// A free batch size becomes 1, and any other free size runs up to the capacity.
void select_sizes(const Model& model, const std::map<std::string, int64_t>& cache_axes,
                  int64_t capacity, Selection& selection) {
  const Type& first = model.signature.inputs[token_input(model.signature.inputs)].type;
  const bool has_fixed_step =
      first.is_ranked() && first.rank() == 2 && first.shape()[1].is_static();
  for (const Port& port : model.signature.inputs) {
    if (!port.type.is_ranked() || selection.shapes.contains(port.name)) continue;
    if (has_fixed_step && port.means(Meaning::kPositions) &&
        !symbol_name(port.type.shape().back()).empty()) {
      const int64_t step = first.shape()[1].value();
      selection.dims.try_emplace(symbol_name(port.type.shape().back()),
                                 std::vector<SizeRange>{{step, step}});
    }
    ShapeRange sizes;
    for (const Dim& size : port.type.shape()) {
      const bool is_past =
          cache_axes.contains(port.name) && cache_axes.at(port.name) == std::ssize(sizes);
      const bool is_batch = port.means(Meaning::kPositions)
                                ? std::ssize(sizes) + 1 < port.type.rank()
                                : sizes.empty();
      const std::string name = symbol_name(size);
      if (size.is_static() || selection.dims.contains(name)) {
        sizes.push_back(size.is_static() ? SizeRange{size.value(), size.value()}
                                         : selection.dims.at(name).front());
        continue;
      }
      sizes.push_back(is_past ? SizeRange{0, capacity - 1} : SizeRange{1, is_batch ? 1 : capacity});
      if (!name.empty()) selection.dims[name] = {sizes.back()};
    }
    // By their names, the sizes that inputs share stay one symbol.
    const auto is_unnamed = [](const Dim& size) {
      return !size.is_static() && symbol_name(size).empty();
    };
    if (std::ranges::any_of(port.type.shape(), is_unnamed)) selection.shapes[port.name] = {sizes};
  }
}

/// The model will make its mask itself, so a wrong guess would lose an input.
void require_one_mask(const std::vector<Port>& inputs) {
  std::vector<std::string> masks;
  bool is_guessed = false;
  for (const Port& port : inputs) {
    if (!port.means(Meaning::kCacheMask)) continue;
    masks.push_back(port.name);
    is_guessed = is_guessed || port.info.origin == Origin::kName;
  }
  require(masks.size() <= 1 || !is_guessed,
          "each of {} could be the decoder's mask; say what each is with {} or {}", join(masks),
          Option{"role", "cache_mask", "NAME"}, Option{"role", "tensor", "NAME"});
}

Type with_size(const Type& type, int64_t axis, const Dim& size) {
  Dims shape = type.shape();
  shape[resolve_axis(axis, type.rank())] = size;
  return type.with_shape(shape);
}

/// Where the first input has its positions.
int64_t axis_of_step(const Port& first, const Dim& step) {
  const Dims& shape = first.type.shape();
  const auto last = std::find(shape.rbegin(), shape.rend(), step);
  refuse_unless(last != shape.rend(), "the input '{}' must hold the new positions", first.name);
  return shape.rend() - last - 1;
}

bool predicts_tokens(const Model& model) {
  return std::ranges::any_of(model.signature.outputs,
                             [](const Port& port) { return port.means(Meaning::kNextToken); });
}

void make_memories_state(Model& model, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const size_t input = index_of(model.signature.inputs, name);
    const std::vector<Memory> memories = find_memories(model);
    const auto memory = std::ranges::find(memories, input, &Memory::input);
    refuse_unless(memory != memories.end(), "at fixed sizes no output is the next '{}'", name);
    if (!model.signature.inputs[input].is_state()) make_state(model, input, memory->output);
  }
}

}  // namespace

std::optional<Decoder> Decoder::open(const ModelFile& file, Selection selection, int64_t capacity) {
  require(capacity >= 2 && capacity < Dim::kUnbounded, "{} takes a number of positions from 2 on",
          Option{"state"});
  Decoder decoder(file, capacity);
  Model model = load(file, selection, FreeSizes::kKeep);
  if (index_of(model.signature.inputs, kCacheSwitch) < model.signature.inputs.size()) {
    selection.bindings[std::string(kCacheSwitch)] = Binding::of_list("true");
    model = load(file, selection, FreeSizes::kKeep);
    decoder.notices_.add("cache_switch", "'{}' is taken to be true, for the first positions too",
                         kCacheSwitch);
  }
  for (const Cache& cache : find_caches(model.graph))
    decoder.cache_axes_[model.signature.inputs[cache.input].name] = cache.axis;
  if (decoder.cache_axes_.empty()) return {};

  const DecoderConfig config = DecoderConfig::beside(file);
  require(capacity <= config.context_length.value_or(capacity),
          "{}: the model's configuration allows at most {} positions", Option{"state"},
          config.context_length.value_or(0));
  decoder.stop_tokens_ = config.stop_tokens;

  require_one_mask(model.signature.inputs);
  select_sizes_of_caches(model, selection);
  const Selection given = selection;
  select_sizes(model, decoder.cache_axes_, capacity, selection);
  model = load(file, selection, FreeSizes::kSettle);
  const std::vector<Cache> caches = find_caches(model.graph);
  require(!caches.empty(), "{}: the selected sizes leave no cache a free length", Option{"state"});
  decoder.step_ = model.graph.results[caches[0].output].operand(1).dim(caches[0].axis);
  for (const Dim& size : model.signature.inputs[token_input(model.signature.inputs)].type.shape()) {
    // On its way to a cache, the number may have become an expression.
    if (!decoder.step_.is_static() && symbol_name(decoder.step_).empty() && !size.is_static())
      decoder.step_ = size;
  }
  decoder.selection_ = selection;
  decoder.inputs_ = model.signature.inputs;
  decoder.notices_.add(model.notices);
  for (const Memory& memory : find_memories(model))
    decoder.memories_.push_back(decoder.inputs_[memory.input].name);

  for (const Port& port : decoder.inputs_) {
    const auto is_bounded = [&](const Dim& size) {
      return !size.is_static() && size != decoder.step_ && !given.dims.contains(symbol_name(size));
    };
    refuse_unless(!port.is_state() || port.type.is_static(),
                  "the state '{}' is {}, and needs a fixed shape; give the encoder one length",
                  port.name, port.type);
    if (!decoder.cache_axes_.contains(port.name) && !port.means(Meaning::kCacheMask) &&
        !port.means(Meaning::kPositions) && !given.shapes.contains(port.name) &&
        std::ranges::any_of(port.type.shape(), is_bounded))
      fail("{} needs fixed shapes; give {}", Option{"state"}, Option{"shape", "SHAPE", port.name});
  }
  return decoder;
}

Model Decoder::read_at(const Dim& past, const Dim& step) const {
  const auto configure = [&](const Port& declared) -> InputSetting {
    if (const auto bound = selection_.bindings.find(declared.name);
        bound != selection_.bindings.end())
      return {declared.type, bound->second.value_for(declared)};
    const Port& port = inputs_.at(index_of(inputs_, declared.name));
    if (cache_axes_.contains(port.name))
      return {with_size(port.type, cache_axes_.at(port.name), past)};
    if (port.means(Meaning::kPositions)) return {with_size(port.type, -1, step)};
    if (port.means(Meaning::kCacheMask) && !port.type.is_static() &&
        port.type.shape().back() != step_)
      return {with_size(port.type, -1, past + step)};
    Dims shape = port.type.shape();
    if (!step_.is_static()) std::ranges::replace(shape, step_, step);
    return {port.type.with_shape(shape)};
  };
  Model model = file_.read({.configure = configure, .entry = selection_.entry});
  if (!selection_.outputs.empty()) cut_at(model, selection_.outputs);
  // At fixed sizes, a graph shows less of what its inputs are.
  for (Port& port : model.signature.inputs) {
    if (index_of(inputs_, port.name) < inputs_.size())
      port.info = inputs_[index_of(inputs_, port.name)].info;
  }
  return model;
}

Model Decoder::read_chunk(int64_t length) const {
  const Dim past = Dim::symbol(std::string(kPastLength), 0, capacity_ - length);
  Model model = read_at(past, length);
  model.values.clear();
  tidy(model.graph);
  run_experts_on_all_tokens(model.graph);
  make_memories_state(model, memories_);
  keep_caches_whole(model, {capacity_, past, length});
  recognise_all_attention(model.graph);
  put_input_first(model, token_input(model.signature.inputs));
  return model;
}

Model Decoder::with_chunk(int64_t length, Decoding& decoding, bool probes) const {
  require(length < capacity_, "a chunk must be shorter than the state's {} positions", capacity_);
  require(!step_.is_static() || step_ == length || step_ == 1,
          "this decoder takes {} positions a call, so give {}", step_,
          Option{"chunk", to_string(step_)});
  Model model = read_chunk(decoding.steps_singly ? 1 : length);
  const Port& first = inputs_.at(index_of(inputs_, model.signature.inputs.front().name));
  const int64_t axis = axis_of_step(first, step_);
  decoding.chunk_axis = axis;
  const auto is_causal = [&] {
    if (step_.is_static() || length <= kProbedChunk) return probe_causality(model, axis, capacity_);
    return probe_causality(read_chunk(kProbedChunk), axis, capacity_);
  };
  if (probes && !is_causal()) {
    // An export that was traced on one token has no causal mask.
    decoding.steps_singly = predicts_tokens(model) && !step_.is_static();
    decoding.is_causal = decoding.steps_singly;
    if (decoding.steps_singly) model = read_chunk(1);
  }
  if (decoding.steps_singly && length > 1) {
    in_context(fmt::format("the source is right for one position a call, as with {}",
                           Option{"chunk", "1"}),
               [&] { widen_step(model, axis, length); });
  }
  return model;
}

std::vector<std::string> Decoder::shorten_windows(std::vector<Chunk>& chunks) const {
  const int64_t limit = capacity_ - chunks.front().length;  // Attention would read as much.
  Reaches reaches = find_windows(chunks.front().model, chunks.front().length, limit);
  // The functions share their state, so all must have the same windows.
  for (size_t i = 1; i < chunks.size() && !reaches.empty(); ++i) {
    if (find_windows(chunks[i].model, chunks[i].length, limit) != reaches) reaches.clear();
  }
  for (Chunk& chunk : chunks) shorten_caches(chunk.model, reaches);
  std::vector<std::string> names;
  for (const auto& [name, reach] : reaches) names.push_back(name);
  return names;
}

std::vector<Decoder::Chunk> Decoder::with_chunks(const Ints& lengths) const {
  Decoding decoding{.capacity = capacity_, .stop_tokens = stop_tokens_, .steps_singly = step_ == 1};
  std::vector<Chunk> chunks;
  for (const int64_t length : lengths) {
    const auto build = [&] { return with_chunk(length, decoding, /*probes=*/chunks.empty()); };
    chunks.push_back(
        {length, in_context(to_string(Option{"chunk", std::to_string(length)}), build)});
  }
  const std::vector<std::string> windows = shorten_windows(chunks);
  for (Chunk& chunk : chunks) {
    Model& model = chunk.model;
    in_context(to_string(Option{"chunk", std::to_string(chunk.length)}),
               [&] { guard_memories(model, chain(memories_, windows), chunk.length); });
    model.manifest.decoding = decoding;
    model.notices = notices_;
    tell_of_interface(model.notices, decoding, windows.size());
    if (selection_.bindings.contains(std::string(kCacheSwitch)))
      model.manifest.applied.bound[std::string(kCacheSwitch)] = "1";
  }
  return chunks;
}

std::vector<Decoder::Chunk> Decoder::chunks(const Ints& lengths) const {
  if (!lengths.empty()) return with_chunks(lengths);
  if (step_.is_static() && step_ != 1) return with_chunks({step_.value()});
  if (capacity_ <= kUsualChunk) return with_chunks({1});
  try {
    return with_chunks({kUsualChunk, 1});
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kUnsupported) throw;
    std::vector<Chunk> single = with_chunks({1});
    single.front().model.notices.add("chunk_left_out", "the model takes one position a call: {}",
                                     error.what());
    return single;
  }
}

Model Decoder::with_growing_caches() const {
  refuse_unless(!step_.is_static(), "it takes a fixed number of tokens a call");
  const Model probed = read_chunk(kProbedChunk);
  const Port& first = inputs_.at(index_of(inputs_, probed.signature.inputs.front().name));
  refuse_unless(probe_causality(probed, axis_of_step(first, step_), capacity_),
                "it has no causal mask");

  const Dim past = Dim::symbol(std::string(kPastLength), 0, capacity_ - 1);
  Model model = read_at(past, step_);
  model.values.clear();
  tidy(model.graph);
  run_experts_on_all_tokens(model.graph);
  let_caches_grow(model, past, capacity_);
  model.manifest.decoding = Decoding{.capacity = capacity_, .stop_tokens = stop_tokens_};
  model.notices = notices_;
  if (selection_.bindings.contains(std::string(kCacheSwitch)))
    model.manifest.applied.bound[std::string(kCacheSwitch)] = "1";
  return model;
}

Decoder::Chunk Decoder::for_prompts(const Chunk& chunk) {
  const Decoding& decoding = chunk.model.manifest.decoding.value();
  require(chunk.length > 1, "it needs a chunk that is longer than 1");
  refuse_unless(decoding.is_causal, "a position sees the later ones of its chunk");
  Chunk prompt{chunk.length, chunk.model.clone(folder())};
  keep_last_logits(prompt.model, decoding.chunk_axis.value(), chunk.length);
  return prompt;
}

bool Decoder::has_positions_on_axes() const {
  return std::ranges::any_of(inputs_, [](const Port& port) {
    return port.means(Meaning::kPositions) && port.type.rank() > 2;
  });
}

void Decoder::tell_of_interface(Notices& notices, const Decoding& decoding, size_t windows) const {
  notices.add(
      "caches_become_state",
      "{} caches become fp16 state for {} positions; the new input '{}' tells how many are in use",
      cache_axes_.size(), capacity_, kPastLength);
  if (!memories_.empty())
    notices.add("memories_become_state",
                "other layers keep state too, in {}; the new input '{}' keeps padding out of it",
                first_few(memories_), kNewLength);
  if (windows > 0)
    notices.add("caches_of_windows",
                "{} of the caches hold only their sliding window; the new input '{}' keeps padding "
                "out of them",
                windows, kNewLength);
  if (!decoding.is_causal)
    notices.add("not_causal", "a position sees the later ones of its chunk, so give whole chunks");
  for (const Port& port : inputs_) {
    if (port.means(Meaning::kCacheMask) || port.means(Meaning::kPositions))
      notices.add("input_made", "input '{}' is left out: the model makes its own {}", port.name,
                  port.means(Meaning::kPositions) ? "positions" : "mask");
  }
}

}  // namespace pippin
