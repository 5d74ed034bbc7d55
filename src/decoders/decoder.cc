#include "decoders/decoder.h"

#include <algorithm>

#include "base/option.h"
#include "decoders/cache_updates.h"
#include "decoders/caches.h"
#include "ir/ports.h"
#include "sources/binding.h"
#include "sources/export_folder.h"

namespace pippin {
namespace {

std::string symbol_name(const Dim& size) {
  return size.as_atom() != nullptr ? size.as_atom()->name : "";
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
      const bool is_batch =
          sizes.empty() && !(port.means(Meaning::kPositions) && port.type.rank() == 1);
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
  refuse_unless(last != shape.rend(), "{}: the input '{}' must hold the new positions",
                Option{"chunk"}, first.name);
  return shape.rend() - last - 1;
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

  require_one_mask(model.signature.inputs);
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

  for (const Port& port : decoder.inputs_) {
    const auto is_bounded = [&](const Dim& size) {
      return !size.is_static() && size != decoder.step_ && !given.dims.contains(symbol_name(size));
    };
    if (!decoder.cache_axes_.contains(port.name) && !port.means(Meaning::kCacheMask) &&
        !port.means(Meaning::kPositions) && !given.shapes.contains(port.name) &&
        std::ranges::any_of(port.type.shape(), is_bounded))
      decoder.bounded_inputs_.push_back(port.name);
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

Model Decoder::finished(Model model, std::optional<int64_t> chunk_axis) const {
  model.manifest.decoding = Decoding{capacity_, chunk_axis};
  model.notices = notices_;
  model.notices.add(
      "caches_become_state",
      "{} caches become fp16 state for {} positions; the new input '{}' tells how many are in use",
      cache_axes_.size(), capacity_, kPastLength);
  if (selection_.bindings.contains(std::string(kCacheSwitch)))
    model.manifest.applied.bound[std::string(kCacheSwitch)] = "1";
  return model;
}

Model Decoder::with_any_length() const {
  Model model;
  Notices told;
  try {
    const Dim past = Dim::symbol(std::string(kPastLength), 0, capacity_ - step_.lowest());
    model = read_at(past, step_);
    keep_caches_whole(model, {capacity_, past, step_, &inputs_});
  } catch (const Error& error) {
    model = load(file_, selection_, FreeSizes::kSettle);
    keep_caches_to_length(model, capacity_);
    told.add("sizes_follow_past",
             "sizes inside the model depend on the value of '{}', which only the CPU is "
             "known to take: {}",
             kPastLength, error.what());
  }
  for (const std::string& name : bounded_inputs_)
    told.add("size_bounded",
             "input '{}' is no cache, yet its free size now ends at {}; {} sets another", name,
             capacity_, Option{"shape"});
  model = finished(std::move(model));
  model.notices.add(told);
  return model;
}

Model Decoder::with_chunk(int64_t length) const {
  require(length < capacity_, "{}: a chunk must be shorter than the state's {} positions",
          Option{"chunk"}, capacity_);
  require(!step_.is_static() || step_ == length,
          "{}: this decoder takes {} position{} a call, so give {}", Option{"chunk"}, step_,
          step_ == 1 ? "" : "s", Option{"chunk", to_string(step_)});
  if (!bounded_inputs_.empty())
    fail("{} needs fixed shapes; give {}", Option{"chunk"},
         Option{"shape", "SHAPE", bounded_inputs_.front()});
  const Dim past = Dim::symbol(std::string(kPastLength), 0, capacity_ - length);
  Model model = read_at(past, length);
  in_context(to_string(Option{"chunk"}), [&] {
    keep_caches_whole(model, {capacity_, past, length});
  });

  put_input_first(model, token_input(model.signature.inputs));
  const Port& first = inputs_.at(index_of(inputs_, model.signature.inputs.front().name));
  model = finished(std::move(model), axis_of_step(first, step_));
  for (const Port& port : inputs_) {
    if (port.means(Meaning::kCacheMask) || port.means(Meaning::kPositions))
      model.notices.add("input_made", "input '{}' is left out: the model makes its own {}",
                        port.name, port.means(Meaning::kPositions) ? "positions" : "mask");
  }
  return model;
}

}  // namespace pippin
