#include "tuning/precision.h"

#include <cmath>
#include <unordered_set>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/sizes.h"
#include "ops/transformer.h"
#include "passes/patterns.h"
#include "passes/simplify.h"
#include "runtime/evaluate.h"
#include "tuning/squares.h"

namespace pippin {
namespace {

using NodeSet = std::unordered_set<const Node*>;

constexpr DType kHalf = DType::kFloat16;
constexpr DType kSingle = DType::kFloat32;
/// Hides a key from softmax, and two such masks can be added without overflow.
constexpr double kMaskValue = -30000;
/// Below this, fp16 holds fewer than eight digits.
constexpr double kSmallestPrecise = 0x1p-17;
/// Larger constants are weights. They are checked as they are written, and not read twice.
constexpr int64_t kLargestScanned = 1 << 14;
constexpr int64_t kLargestList = 64;

bool has_dtype(Value x, DType dtype) { return x && x.type().is_tensor() && x.dtype() == dtype; }

bool is_pointwise(const Node& node) {
  const auto* product = node.as<MatMul>();
  const bool is_outer_product = product != nullptr && node.input(0).type().is_ranked() &&
                                node.input(0).dim(product->transpose_a ? -2 : -1) == 1;
  if (node.op.has(kElementwise) || is_outer_product) return true;
  const Facts facts = node.facts();
  return facts.picks && !facts.axes.reduces;
}

/// Whether an error in its input comes out no smaller, at next to no cost in fp32.
bool hands_errors_on(const Node& node) {
  return is_pointwise(node) || node.as<CumSum>() != nullptr || node.as<Resize>() != nullptr;
}

/// Whether an angle comes from an input or a running sum by such ops alone, so that nothing bounds
/// it.
bool is_unbounded_angle(Value x, int depth = 0) {
  constexpr int kDeepest = 8;
  if (!has_dtype(x, kSingle) || depth > kDeepest) return false;
  const Node* node = x.producer();
  if (node == nullptr || node->as<CumSum>() != nullptr) return true;
  return hands_errors_on(*node) && std::ranges::any_of(node->inputs, [&](Value input) {
           return is_unbounded_angle(input, depth + 1);
         });
}

/// Whether the node takes large units, as of a year or a price, off one of the model's inputs.
bool normalises_large_input(const Node& node) {
  constexpr double kLargeUnit = 512;
  const Value y = node.output();
  if (!has_dtype(y, kSingle) ||
      !(is(y, Binary::Kind::kSub) || is(y, Binary::Kind::kAdd) || is(y, Binary::Kind::kDiv)))
    return false;
  const Constant* units = node.input(1).constant();
  return before_reshapes(node.input(0)).producer() == nullptr && units != nullptr &&
         units->size() <= kLargestScanned && units->largest_magnitude() > kLargeUnit;
}

/// Without casts that undo each other.
Value simplified(Value x) {
  const Values simpler = x.produced_by<Cast>() != nullptr ? simplify(*x.producer()) : Values();
  return simpler.empty() ? x : simpler.front();
}

/// With its numbers rounded as a file will hold them. Those out of fp16's range are the writer's.
Op with_half_attributes(const Op& op) {
  return op.edited([](const FieldRef& field) {
    double* const* number = std::get_if<double*>(&field.target);
    const double rounded = number != nullptr ? Tensor::scalar(**number, kHalf).item() : 0;
    if (std::isnormal(rounded)) **number = rounded;
  });
}

/// Changes the float type in which nodes compute, with casts wherever two types meet.
class FloatRewriter : public Rewriter {
 public:
  FloatRewriter(const Graph& graph, DType from, DType to)
      : Rewriter(folder()), graph_(graph), from_(from), to_(to) {}

  Graph run() { return Rewriter::run(graph_); }

 protected:
  virtual bool keeps(const Node& old) const = 0;
  virtual Value prepare_input(const Node& /*old*/, Value input) { return input; }

 private:
  Values visit(const Node& old, const Values& given) override {
    const bool changes = old.regions.empty() && !keeps(old);
    Values inputs = given;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!has_dtype(old.inputs[i], from_)) continue;
      inputs[i] = prepare_input(old, inputs[i]);
      // These two take either type as it comes.
      if (old.as<ShapeOf>() != nullptr || old.as<Cast>() != nullptr) continue;
      const Constant* constant = inputs[i].constant();
      inputs[i] = changes && constant != nullptr
                      ? builder().constant(constant->narrowed(to_))
                      : simplified(cast(inputs[i], changes ? to_ : from_));
    }
    if (old.as<Cast>() != nullptr) return {simplified(copy(old, inputs).front())};
    const bool rounds = changes && to_ == kHalf && has_dtype(old.input(0), from_);
    return rounds ? builder().add_node(with_half_attributes(old.op), inputs) : copy(old, inputs);
  }

  Value visit_result(size_t index, Value value) override {
    return visit_region_result(graph_.results[index], value);
  }
  Value visit_region_result(Value old, Value value) override {
    return has_dtype(old, from_) ? simplified(cast(value, from_)) : value;
  }

  const Graph& graph_;
  DType from_;
  DType to_;
};

class Widener : public FloatRewriter {
 public:
  explicit Widener(const Graph& graph) : FloatRewriter(graph, kHalf, kSingle) {}

 private:
  bool keeps(const Node& /*old*/) const override { return false; }
};

/// Finds the nodes that must stay in fp32.
class Guards {
 public:
  /// Without `thorough` only the logits are found, and no constant is read.
  Guards(const Graph& graph, bool thorough) {
    std::vector<const Node*> nodes;
    for_each_node(graph, [&](const Node& node) { nodes.push_back(&node); });
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) look_back(**node);
    if (!thorough) return;
    for (const Node* node : nodes) look_ahead(*node);
  }

  bool keeps(const Node& node) const { return kept_.contains(&node); }
  const KeptNodes& kept() const { return kept_; }
  /// Whether the node's result is added to, or is, the input of a softmax.
  bool makes_logits(const Node& node) const { return logits_.contains(&node); }

 private:
  void look_back(const Node& node) {
    const auto* op = node.as<Binary>();
    const bool passes_masks =
        op != nullptr
            ? op->kind == Binary::Kind::kAdd || op->kind == Binary::Kind::kMul ||
                  op->kind == Binary::Kind::kMax
            : is_pointwise(node) && node.as<Unary>() == nullptr && node.as<Activation>() == nullptr;
    if (!passes_masks) logits_.erase(&node);
    const Value y = node.output();
    if ((is(y, Unary::Kind::kSin) || is(y, Unary::Kind::kCos)) && is_unbounded_angle(node.input(0)))
      kept_.try_emplace(&node, "fp16 would lose the phase of a large angle");

    const bool to_integer =
        node.as<Cast>() != nullptr && is_integer(y.dtype()) && !is_clipped_to_bytes(node.input(0));
    const std::optional<size_t> positions = node.facts().hazards.position_input;
    for (const Value input : node.inputs) {
      if (!has_dtype(input, kSingle) || input.producer() == nullptr) continue;
      const bool is_mask = node.as<Attention>() != nullptr && input == node.input(3);
      if (node.as<Softmax>() != nullptr || is_mask || makes_logits(node))
        logits_.insert(input.producer());
      const bool is_grid = positions && input == node.input(*positions);
      if (to_integer || is_grid || (keeps(node) && hands_errors_on(node))) {
        kept_.try_emplace(input.producer(), "it leads to an integer, a position or a phase");
      }
    }
  }

  void look_ahead(const Node& node) {
    if (node.as<Const>() != nullptr) return;
    bool reads_data =
        node.op.has(kImpure) || !node.regions.empty() || node.as<Dequantize>() != nullptr;
    // A table of floats is data, whatever picks from it.
    const Constant* table = node.op.has(kMovesFirstInput) ? node.input(0).constant() : nullptr;
    bool reads_halves =
        table != nullptr && table->dtype() == kSingle && table->size() > kLargestList;
    reads_data = reads_data || reads_halves;
    const Hazards hazards = node.facts().hazards;
    bool needs_range = hazards.computes_positions;
    bool reads_exact = false;
    for (const Value input : node.inputs) {
      if (!input) continue;
      if (const Constant* constant = input.constant()) {
        needs_range = needs_range || (has_dtype(input, kSingle) && !fits(*constant, node));
        continue;
      }
      reads_data =
          reads_data || (node.as<ShapeOf>() == nullptr && !from_sizes_.contains(input.producer()));
      const bool stays_single = kept_.contains(input.producer());
      reads_halves =
          reads_halves || has_dtype(input, kHalf) || (has_dtype(input, kSingle) && !stays_single);
      needs_range = needs_range || (stays_single && is_weight(input));
      reads_exact = reads_exact || !has_dtype(input, DType::kBool);
    }
    if (!reads_data) from_sizes_.insert(&node);
    // What is kept exact stays so through pointwise ops, until it meets other data.
    if (is_pointwise(node) && !reads_halves && reads_data && reads_exact)
      kept_.try_emplace(&node, "it continues exact arithmetic on integers or in fp32");
    if (!reads_data) kept_[&node] = "it computes on sizes";
    if (normalises_large_input(node)) kept_[&node] = "its input may be too large for fp16";
    if (needs_range) kept_[&node] = "fp16 cannot hold one of its constants or positions";
    if (!hazards.sums_squares || is_scaled_square(node.input(0))) return;
    kept_[&node] = "squares overflow fp16 from 256 on";
    if (is_square(node.input(0))) kept_[node.input(0).producer()] = kept_[&node];
  }

  bool fits(const Constant& constant, const Node& user) const {
    if (constant.size() > kLargestScanned && !is_pointwise(user)) return true;
    if (constant.size() > kLargestScanned && user.op.has(kMovesFirstInput)) return true;
    const bool is_scale = user.as<Quantize>() != nullptr || user.as<Dequantize>() != nullptr;
    double largest = 0;
    for (const float value : constant.load().to_vector<float>()) {
      if (!std::isfinite(value) || (makes_logits(user) && value < kMaskValue)) continue;
      largest = std::max<double>(largest, std::abs(value));
    }
    // A lone tiny number is an epsilon or a scale, whose digits all count.
    const bool is_tiny =
        (constant.size() == 1 || is_scale) && 0 < largest && largest < kSmallestPrecise;
    return largest <= highest_value(kHalf) && !is_tiny;
  }

  KeptNodes kept_;
  NodeSet logits_;
  NodeSet from_sizes_;
};

class Halver : public FloatRewriter {
 public:
  Halver(const Graph& graph, const KeptNodes& kept)
      : FloatRewriter(graph, kSingle, kHalf), guards_(graph, /*thorough=*/false), kept_(kept) {}

 private:
  bool keeps(const Node& old) const override { return kept_.contains(&old); }

  Value prepare_input(const Node& old, Value input) override {
    if (!guards_.makes_logits(old) || input.constant() == nullptr) return input;
    return select(less(input, -highest_value(kHalf)) & greater(input, -INFINITY), kMaskValue,
                  input);
  }

  Guards guards_;
  const KeptNodes& kept_;
};

bool has_any(const Graph& graph, DType dtype) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    found = found || has_dtype(node.output(), dtype) || has_dtype(node.input(0), dtype);
  });
  return found;
}

}  // namespace

void compute_in_fp32(Graph& graph) {
  if (has_any(graph, kHalf)) graph = Widener(graph).run();
}

KeptNodes fp32_guards(const Graph& graph) { return Guards(graph, /*thorough=*/true).kept(); }

Graph in_fp16(const Graph& graph, const KeptNodes& kept) { return Halver(graph, kept).run(); }

}  // namespace pippin
