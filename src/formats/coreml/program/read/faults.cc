#include "formats/coreml/program/read/faults.h"

#include <unordered_set>

#include "formats/coreml/program/read/listing.h"

namespace pippin::coreml {
namespace {

void demand_of(const ListedOp& op, bool holds, std::string_view rule) {
  refuse_unless(holds,
                "the converted model would break a rule of its format, so it is not written: {} "
                "'{}': {}",
                op.type, op.name, rule);
}

bool comes_from(const ListedOp::Operand& operand, std::string_view type) {
  return operand.producer != nullptr && operand.producer->type == type;
}

void check_state_writes(const Listing& listing) {
  std::unordered_set<const ListedOp*> feeding;
  for (auto op = listing.ops.rbegin(); op != listing.ops.rend(); ++op) {
    if (op->type == "write_state") {
      demand_of(*op, !op->operand("data")->is_constant,
                "rule 41: a constant must not be written to a state");
    } else if (feeding.contains(&*op)) {
      demand_of(*op, !op->gives_output, "rule 40: an output must not feed a write to a state");
    } else {
      continue;
    }
    for (const ListedOp::Operand& operand : op->operands) feeding.insert(operand.producer);
  }
}

void check_attention_form(const ListedOp& op) {
  constexpr int64_t kDeepestHead = 256;
  constexpr int64_t kLargestBatch = 9;
  const auto exceeds = [](const Dim& size, int64_t most) {
    return size.is_static() && size.value() > most;
  };
  if (op.results.empty() || !op.results[0].is_ranked() || op.results[0].rank() < 3) return;
  const bool is_batched = exceeds(op.results[0].shape().front(), kLargestBatch);
  if (op.type == "scaled_dot_product_attention") {
    demand_of(op, !exceeds(op.operand("query")->type.shape().back(), kDeepestHead),
              "rule 42: the heads are too deep");
    demand_of(op, !is_batched || op.operand("attn_mask") == nullptr,
              "rule 44: the batch is too large for a mask");
  }
  if (op.type == "softmax" && is_batched && comes_from(*op.operand("x"), "add")) {
    const auto is_scores = [](const ListedOp::Operand& term) { return comes_from(term, "matmul"); };
    demand_of(op, std::ranges::none_of(op.operand("x")->producer->operands, is_scores),
              "rule 44: the batch is too large for biased scores");
  }
}

}  // namespace

void check_new_package(const std::string& path) {
  list_functions(path, [](const Listing& listing) {
    check_state_writes(listing);
    for (const ListedOp& op : listing.ops) check_attention_form(op);
  });
}

}  // namespace pippin::coreml
