#include "targets/classifiers.h"

#include "base/lists.h"
#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

using Role = Port::Role;

bool is_view(const Node& node) { return node.op.has(kKeepsOrder) && node.op.has(kMovesFirstInput); }

/// Whether the node takes one number from each row, or divides each row by its sum.
bool levels_rows(const Node& node) {
  const auto* op = node.as<Binary>();
  if (op == nullptr || node.input(0).type() != node.output().type()) return false;
  const Value amount = node.input(1);
  if (amount.rank() > 0 && amount.dim(-1) != 1) return false;
  const auto* sum = amount.produced_by<Reduce>();
  const bool is_own_sum =
      sum != nullptr && sum->kind == Reduce::Kind::kSum && amount.operand(0) == node.input(0);
  return op->kind == Binary::Kind::kSub || (op->kind == Binary::Kind::kDiv && is_own_sum);
}

/// What x was before the steps that leave the best of each row the best.
Value before_rescaling(Value x) {
  for (const Node* node = x.producer(); node != nullptr; node = x.producer()) {
    const auto* function = node->as<Unary>();
    const auto* softmax = node->as<Softmax>();
    const auto* normalise = node->as<Normalise>();
    const bool rises = function != nullptr && (function->kind == Unary::Kind::kSigmoid ||
                                               function->kind == Unary::Kind::kExp);
    const bool keeps_order = is_view(*node) || rises || levels_rows(*node) ||
                             (node->as<Cast>() != nullptr && is_float(x.dtype())) ||
                             (softmax != nullptr && x.dim(softmax->axis) == x.dim(-1)) ||
                             (normalise != nullptr && normalise->norm != Normalise::Norm::kLargest);
    if (!keeps_order) break;
    x = node->input(0);
  }
  return x;
}

/// An output that is `labels[choice]`.
struct Prediction {
  const Node* choice;  ///< An ArgReduce or an Svm.
  Tensor labels;
};

std::optional<int64_t> class_count(const Node& choice) {
  if (const auto* machine = choice.as<Svm>())
    return machine->gives == Svm::Gives::kWinner ? std::optional(std::ssize(machine->counts))
                                                 : std::nullopt;
  const auto* op = choice.as<ArgReduce>();
  if (op == nullptr || op->kind != ArgReduce::Kind::kMax || choice.input(0).rank() != 2 ||
      op->axis != 1)
    return std::nullopt;
  return choice.input(0).dim(1).is_static() ? std::optional(choice.input(0).dim(1).value())
                                            : std::nullopt;
}

std::optional<Prediction> as_prediction(Value label) {
  const Node* node = label.producer();
  if (node == nullptr || !label.type().is_ranked()) return std::nullopt;
  if (const std::optional<int64_t> count = class_count(*node))
    return Prediction{node, Tensor::vector(iota(0, *count))};
  const bool is_table = node->as<Gather>() != nullptr && node->input(0).constant() != nullptr &&
                        node->input(0).size() == node->input(0).dim(node->as<Gather>()->axis);
  const bool is_lookup = node->as<Lookup>() != nullptr &&
                         std::ranges::all_of(sublist(node->inputs, 1), &Value::constant);
  if (!is_table && !is_lookup && !is_view(*node) && node->as<Cast>() == nullptr)
    return std::nullopt;
  std::optional<Prediction> found = as_prediction(node->input(is_table ? 1 : 0));
  if (!found || is_view(*node)) return found;
  // The step is taken for every class at once.
  Builder b(folder());
  Values inputs;
  for (const Value input : node->inputs)
    inputs.push_back(
        b.constant(input.constant() != nullptr ? *input.constant() : Constant(found->labels)));
  const Value labels = b.add_node(node->op, inputs).front();
  if (labels.constant() == nullptr) return std::nullopt;
  found->labels = labels.constant()->load().reshaped(found->labels.shape());
  return found;
}

bool are_scores_of(const Prediction& prediction, Value scores) {
  if (!scores.type().is_ranked() || scores.rank() != 2 || !is_float(scores.dtype()) ||
      scores.dim(1) != prediction.labels.size())
    return false;
  if (prediction.choice->as<Svm>() == nullptr)
    return before_rescaling(scores) == before_rescaling(prediction.choice->input(0));
  while (scores.produced_by<Cast>() != nullptr) scores = scores.operand(0);
  const auto* machine = scores.produced_by<Svm>();
  return machine != nullptr && machine->gives == Svm::Gives::kProbabilities &&
         sublist(scores.producer()->inputs, 0, Svm::kSlopes) == prediction.choice->inputs;
}

Tensor as_labels(const Tensor& given) {
  return given.dtype() == DType::kString ? given : given.cast(DType::kInt64);
}

class Recogniser {
 public:
  Recogniser(Model& model, bool has_classical_forms)
      : model_(model),
        ports_(model.signature.outputs),
        results_(model.graph.results),
        has_classical_forms_(has_classical_forms) {}

  void run() {
    const auto zipped = std::ranges::find_if(
        results_, [](Value result) { return result.produced_by<ZipMap>() != nullptr; });
    const bool has_map = zipped != results_.end();
    const Tensor keys = has_map ? zipped->operand(1).tensor("the labels") : Tensor();
    const size_t scores = zipped - results_.begin();
    if (has_map) *zipped = zipped->operand(0);
    for (size_t i = 0; i < results_.size(); ++i) {
      const std::optional<Prediction> found = as_prediction(results_[i]);
      if (!found || is_float(found->labels.dtype())) continue;
      const bool is_by_votes = found->choice->as<Svm>() != nullptr;
      if (is_by_votes && !has_classical_forms_) continue;
      const bool is_wanted = has_map ? as_labels(found->labels) == keys &&
                                           (is_by_votes || are_scores_of(*found, results_[scores]))
                                     : found->labels.dtype() == DType::kString ||
                                           (has_classical_forms_ && is_classical(model_.graph));
      if (is_wanted) return adopt(i, *found, has_map ? scores : 0);
    }
    if (!has_map) return;
    ports_[scores].role = Role::kScores;
    model_.signature.labels = keys;
  }

 private:
  void adopt(size_t label, const Prediction& prediction, size_t first_candidate) {
    ports_[label].role = Role::kLabel;
    model_.signature.labels = as_labels(prediction.labels);
    for (size_t i = first_candidate; i < results_.size(); ++i) {
      if (!are_scores_of(prediction, results_[i])) continue;
      ports_[i].role = Role::kScores;
      return;
    }
    if (prediction.choice->as<Svm>() != nullptr) return;
    ports_.push_back({.name = ports_[label].name + "_scores", .role = Role::kScores});
    results_.push_back(prediction.choice->input(0));
  }

  Model& model_;
  std::vector<Port>& ports_;
  Values& results_;
  bool has_classical_forms_;
};

}  // namespace

void recognise_classifier(Model& model, bool has_classical_forms) {
  if (model.signature.labels) return;
  Recogniser(model, has_classical_forms).run();
  if (!model.signature.labels) return;
  for (size_t i = 0; i < model.graph.results.size(); ++i)
    model.signature.outputs[i].type = model.graph.results[i].type();
  tidy(model.graph);
}

}  // namespace pippin
