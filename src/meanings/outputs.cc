#include <algorithm>

#include "base/lists.h"
#include "decoders/caches.h"
#include "meanings/inference.h"
#include "meanings/names.h"
#include "meanings/uses.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "passes/patterns.h"

namespace pippin {
namespace {

constexpr int64_t kShortestSound = 2000;
constexpr int64_t kSmallestMask = 16;
constexpr int64_t kNarrowestEmbedding = 32;
/// A shorter row of numbers is as likely a box or a regression.
constexpr int64_t kFewestUnnamedClasses = 10;

/// Whether all that x holds comes from values that pass the test.
bool is_all(Value x, bool (*test)(Value), int depth = 0) {
  constexpr int kDeepest = 4;
  x = before_moves(x);
  const Node* node = x.producer();
  if (node == nullptr || depth > kDeepest) return false;
  const auto passes = [&](Value part) { return is_all(part, test, depth + 1); };
  if (node->op.has(kMovesAllInputs)) return std::ranges::all_of(node->inputs, passes);
  const bool rounds = node->as<Quantize>() != nullptr || node->as<Dequantize>() != nullptr;
  return rounds ? passes(node->input(0)) : test(x);
}

bool is_sigmoid(Value x) { return is(x, Unary::Kind::kSigmoid); }
bool is_softmax(Value x) { return x.produced_by<Softmax>() != nullptr; }

bool is_log_softmax(Value x) {
  if (is(x, Unary::Kind::kLog)) return is_softmax(x.operand(0));
  const auto* total = is(x, Binary::Kind::kSub) ? x.operand(1).produced_by<Reduce>() : nullptr;
  return total != nullptr && total->kind == Reduce::Kind::kLogSumExp;
}

bool is_normalised(Value x) {
  if (x.producer()->facts().scaling == Scaling::kNorm) return true;
  const auto measures_length = [](const Node* node) {
    const auto* op = node->as<Reduce>();
    return op != nullptr && (op->kind == Reduce::Kind::kL2 || node->facts().hazards.sums_squares);
  };
  const auto reduces = [](const Node& node) { return node.facts().axes.reduces || is_layer(node); };
  return is(x, Binary::Kind::kDiv) &&
         std::ranges::any_of(nodes_behind(x.operand(1), reduces), measures_length);
}

/// With or without a bias of its own.
bool is_layer_result(Value x) {
  if (is(x, Binary::Kind::kAdd)) x = before_moves(x.operand(is_weight(x.operand(0)) ? 1 : 0));
  return x.producer() != nullptr && is_layer(*x.producer());
}

/// At least two axes, beside the batch, that are long enough for the sides of a picture.
bool is_map(Value y) {
  const auto is_side = [](const Dim& size) { return size.highest() >= kSmallestMask; };
  return y.rank() == 4 && std::ranges::count_if(sublist(y.shape(), 1), is_side) >= 2;
}

bool is_selection(Value y) {
  return std::ranges::any_of(nodes_behind(y, is_layer),
                             [](const Node* node) { return selects(*node); });
}

/// Four coordinates, or those with a score and a class.
bool are_boxes(Value y) {
  if (y.rank() < 2 || y.rank() > 3) return false;
  if (y.dim(-1) == 4 && y.rank() == 3 && is_all(y, is_sigmoid)) return true;
  const bool are_best_scores = before_moves(y).produced_by<TopK>() != nullptr;
  return (y.dim(-1) == 4 || y.dim(-1) == 6) && !are_best_scores && is_selection(y);
}

bool is_waveform(Value y) {
  if (!has_shape_of_sound(y.type(), kShortestSound)) return false;
  const auto filters_time = [](const Node* node) {
    return (node->as<Conv>() != nullptr || node->as<ConvTranspose>() != nullptr) &&
           node->output().type().is_ranked() && node->output().rank() == 3;
  };
  return std::ranges::any_of(nodes_behind(y, is_layer), filters_time);
}

bool predicts_tokens(Value y, const Model& model) {
  const std::vector<Port>& inputs = model.signature.inputs;
  const auto is_vocabulary = [&](const Port& port) {
    return port.means(Meaning::kTokens) && port.info.range.is_finite() &&
           y.dim(-1) == static_cast<int64_t>(port.info.range.highest) + 1;
  };
  const auto is_memory = [](const Port& port) {
    return port.means(Meaning::kCache) || port.means(Meaning::kPastLength);
  };
  if (y.rank() < 2 || y.rank() > 3 || is_all(y, is_normalised)) return false;
  return std::ranges::any_of(inputs, is_vocabulary) ||
         (std::ranges::any_of(inputs, is_memory) && is_all(y, is_layer_result));
}

std::optional<Meaning> shown_by_graph(Value y, const Model& model) {
  if (decision_behind(y)) return Meaning::kLabel;
  if (!is_float(y.dtype())) return {};
  if (are_boxes(y)) return Meaning::kBoxes;
  if (predicts_tokens(y, model)) return Meaning::kNextToken;
  if (is_all(y, is_sigmoid) && is_map(y) && (y.dim(1) == 3 || y.dim(3) == 3))
    return Meaning::kImage;
  if (is_all(y, is_sigmoid) || is_all(y, is_softmax) || is_all(y, is_log_softmax))
    return is_map(y) ? Meaning::kMask : Meaning::kScores;
  if (is_waveform(y)) return Meaning::kSound;
  const bool is_row = (y.rank() == 2 || y.rank() == 3) && y.dim(-1).lowest() >= kNarrowestEmbedding;
  return is_row && is_all(y, is_normalised) ? std::optional(Meaning::kEmbedding) : std::nullopt;
}

/// One row from a last layer is most often a classifier's logits.
bool looks_like_logits(Value y) {
  return is_float(y.dtype()) && y.rank() == 2 && y.dim(1).lowest() >= kFewestUnnamedClasses &&
         is_all(y, is_layer_result);
}

/// One plane from a last layer, for a picture, is most often a mask's logits.
bool looks_like_mask(Value y, const Model& model) {
  const auto is_picture = [](const Port& port) { return port.means(Meaning::kImage); };
  const auto is_plane = [](Value x) {
    return is_layer_result(x.produced_by<Resize>() != nullptr ? before_moves(x.operand(0)) : x);
  };
  return is_float(y.dtype()) && is_map(y) && (y.dim(1) == 1 || y.dim(3) == 1) &&
         std::ranges::any_of(model.signature.inputs, is_picture) && is_all(y, is_plane);
}

std::pair<Meaning, Origin> meaning_of(const Port& port, Value y, const Model& model) {
  if (port.is_image()) return {Meaning::kImage, Origin::kSource};
  if (port.role == Port::Role::kScores) return {Meaning::kScores, Origin::kSource};
  if (port.role == Port::Role::kLabel) return {Meaning::kLabel, Origin::kSource};
  if (port.is_state() || !y.type().is_ranked()) return {};
  if (const std::optional<Meaning> shown = shown_by_graph(y, model))
    return {*shown, Origin::kGraph};
  const Meaning named = meaning_by_name(port, /*is_input=*/false);
  if (named != Meaning::kTensor) return {named, Origin::kName};
  if (looks_like_logits(y) && model.signature.outputs.size() == 1)
    return {Meaning::kScores, Origin::kAssumed};
  if (looks_like_mask(y, model)) return {Meaning::kMask, Origin::kAssumed};
  return {};
}

}  // namespace

void infer_output_meanings(Model& model) {
  std::vector<Port>& ports = model.signature.outputs;
  for (const Cache& cache : find_caches(model.graph))
    ports[cache.output].info = {Meaning::kCache, Origin::kGraph};
  for (size_t i = 0; i < ports.size(); ++i) {
    PortInfo& info = ports[i].info;
    if (info.origin == Origin::kNone)
      std::tie(info.meaning, info.origin) = meaning_of(ports[i], model.graph.results[i], model);
  }
}

}  // namespace pippin
