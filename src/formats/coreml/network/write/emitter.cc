#include "formats/coreml/network/write/emitter.h"

#include <cmath>

#include "base/lists.h"
#include "formats/coreml/container/versions.h"
#include "formats/coreml/limits/tensors.h"
#include "formats/coreml/network/layers.h"
#include "formats/coreml/network/write/compressed.h"
#include "ops/elementwise.h"
#include "ops/remedies.h"
#include "ops/shape.h"

namespace pippin::coreml::nn {
namespace {

/// Smaller constants are most often grids, sizes and thresholds, which fp16 would harm.
constexpr int64_t kSmallestHalvedConstant = 1 << 14;

/// A bound that is out of every range stays so when it is rounded.
bool only_bounds(const Node& node, double number) {
  const auto* op = node.as<Binary>();
  const bool compares = op != nullptr && (op->is_comparison() || op->kind == Binary::Kind::kMin ||
                                          op->kind == Binary::Kind::kMax);
  return node.as<Slice>() != nullptr ||
         ((compares || node.as<Concat>() != nullptr) && std::abs(number) >= INT32_MAX);
}

Legality check_integers(const Node& node, Value value) {
  if (value.constant() == nullptr || !is_integer(value.dtype()) || bit_width(value.dtype()) < 32)
    return {};
  for (const double number : value.constant()->load().to_doubles()) {
    if (static_cast<float>(number) == number || only_bounds(node, number)) continue;
    return Objection{
        fmt::format("it needs the integer {:.0f}, and a network computes in floats", number),
        no_remedy};
  }
  return {};
}

}  // namespace

Dims Frame::embed(const Dims& shape) const {
  Dims placed(rank, 1);
  const size_t skipped = positions.size() - shape.size();
  for (size_t i = 0; i < shape.size(); ++i) placed[positions.at(skipped + i)] = shape[i];
  return placed;
}

Legality Emitter::write(const Node& node) {
  if (node.as<Const>() != nullptr) return {};   // It is loaded where it is first needed.
  if (is_compressed(node.output())) return {};  // The layer that reads it holds it.
  if (std::ranges::none_of(node.inputs, is_compressed)) return write_layers(node);
  if (takes_compressed_weights(node) && !write_layers(node)) return {};
  return Objection{"its layer takes no compressed weights", with_expanded_weights};
}

Legality Emitter::write_layers(const Node& node) {
  if (Legality verdict = check_tensors(node, "a network")) return verdict;
  for (const Value input : node.inputs) {
    if (Legality verdict = input ? check_integers(node, input) : Legality()) return verdict;
  }
  Objection best{fmt::format("{} has no layer like '{}'", version_of_spec(settings_.spec).ios,
                             node.op.name())};
  for (const Lowering& way : lowerings()) {
    if (way.op != &node.op.info()) continue;
    const Legality verdict = attempt(way, node);
    if (!verdict) return {};
    if (verdict->remedy || !best.remedy) best = *verdict;
  }
  return best;
}

Legality Emitter::attempt(const Lowering& way, const Node& node) {
  const size_t layer_count = layers_.current().size();
  const size_t bindings = bound_.size();
  Legality verdict;
  try {
    verdict = way.write(*this, node);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kUnsupported) throw;
    verdict = Objection{error.what()};
  }
  if (verdict) {
    layers_.current().resize(layer_count);
    forget_since(bindings);
  }
  return verdict;
}

void Emitter::forget_since(size_t bindings) {
  for (; bound_.size() > bindings; bound_.pop_back()) blobs_[bound_.back()].pop_back();
}

std::vector<PlacedLayer> Emitter::nested(const std::function<void()>& work) {
  std::vector<PlacedLayer>& layers = layers_.current();
  const auto first = std::ssize(layers);
  const size_t bindings = bound_.size();
  if (!settings_.is_trial) work();
  forget_since(bindings);
  std::vector<PlacedLayer> added(std::make_move_iterator(layers.begin() + first),
                                 std::make_move_iterator(layers.end()));
  layers.resize(first);
  return added;
}

Blobs Emitter::write_region(const Graph& region) {
  for (const auto& node : region.nodes) {
    const Legality verdict = write(*node);
    if (verdict) refuse("{}: {}", node->label(), verdict->reason);
  }
  Blobs results;
  for (const Value result : region.results) results.push_back(plain(result));
  return results;
}

const Blob* Emitter::find(Value x) const {
  const auto found = blobs_.find(x);
  return found != blobs_.end() && !found->second.empty() ? &found->second.front() : nullptr;
}

Blob Emitter::any(Value x) {
  if (const Blob* blob = find(x)) return *blob;
  if (x.constant() != nullptr) return plain(x);
  refuse_unless(!is_compressed(x), "compressed weights exist only inside a layer");
  refuse_unless(settings_.is_trial, "it needs sizes that are known only at run time");
  bind(x, layers_.new_blob(usual_frame(x).embed(x.shape()), ""));
  return *find(x);
}

Blob Emitter::shaped(Value x, const Dims& shape) {
  const Constant* constant = x.constant();
  if (constant == nullptr) any(x);
  for (const Blob& blob : blobs_[x]) {
    if (blob.shape == shape) return blob;
  }
  const bool is_large = constant != nullptr && constant->size() >= kSmallestHalvedConstant;
  Blob blob = constant != nullptr
                  ? loaded(weights(*constant, is_large ? storage_for({x}) : DType::kFloat32),
                           to_ints(shape))
                  : reshaped(any(x), shape);
  bind(x, blob);
  return blob;
}

Frame Emitter::frame_of(Value x, const Dims& shape) {
  const Frame usual = usual_frame(shape, x);
  if (x.constant() != nullptr) return usual;
  const Dims held = any(x).shape;
  for (const Frame& frame : chain({usual}, all_frames(std::ssize(shape), std::ssize(held)))) {
    if (frame.embed(shape) == held) return frame;
  }
  return usual;
}

Blobs Emitter::add_multiple(Layer layer, const Blobs& inputs, const std::vector<Dims>& shapes) {
  need(layer_type(layer.type).since, fmt::format("the layer {}", layer.type));
  Blobs outputs;
  for (const Dims& shape : shapes)
    outputs.push_back(layers_.new_blob(shape.empty() ? Dims{1} : shape, layer.type));
  layers_.current().push_back({std::move(layer), inputs, outputs});
  return outputs;
}

Blob Emitter::add(Layer layer, const Blobs& inputs, const Dims& shape) {
  return add_multiple(std::move(layer), inputs, {shape}).front();
}

void Emitter::bind(Value x, const Blob& blob) {
  layers_.suggest_name(blob, x.data().name);
  blobs_[x].push_back(blob);
  bound_.push_back(x);
}

Legality Emitter::emit(Layer layer, const Blobs& inputs, Value y, const Dims& shape) {
  bind(y, add(std::move(layer), inputs, shape));
  return {};
}

Legality Emitter::emit(Layer layer, const Blob& input, Value y) {
  return emit(std::move(layer), {input}, y, input.shape);
}

void Emitter::need(int spec, std::string_view what) const {
  refuse_unless(settings_.spec >= spec, "{} needs {}", what, version_of_spec(spec).ios);
}

DType Emitter::storage_for(const Values& weights) const {
  const auto may_halve = [](Value value) {
    return !value || (is_float(value.dtype()) &&
                      value.constant()->largest_magnitude() <= highest_value(DType::kFloat16));
  };
  return settings_.half_weights && !settings_.is_trial &&
                 std::all_of(weights.begin(), weights.end(), may_halve)
             ? DType::kFloat16
             : DType::kFloat32;
}

wire::Writer weights(const Constant& value, DType storage) {
  const int field =
      storage == DType::kFloat16 ? pb::weight::kFloat16Value : pb::weight::kFloatValue;
  return wire::Writer().elements(field, value.cast(storage));
}

std::vector<Frame> all_frames(int64_t count, int64_t rank) {
  std::vector<Frame> frames;
  for (int64_t chosen = (int64_t{1} << rank) - 1; chosen >= 0; --chosen) {
    Ints indices = iota(0, rank);
    std::erase_if(indices, [&](int64_t index) { return (chosen >> index & 1) == 0; });
    if (std::ssize(indices) == count) frames.push_back({indices, rank});
  }
  return frames;
}

bool is_plain(const Dims& shape) {
  return std::count_if(shape.begin(), shape.end(),
                       [](const Dim& size) { return !size.is_static(); }) <= 1;
}

bool has_constant_inputs(const Node& node, size_t first) {
  for (size_t i = first; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && node.inputs[i].constant() == nullptr) return false;
  }
  return true;
}

Rule remedy(Value (*rewrite)(const Node& node)) {
  return [rewrite](const Node& node) { return detail::as_list(rewrite(node)); };
}

}  // namespace pippin::coreml::nn
