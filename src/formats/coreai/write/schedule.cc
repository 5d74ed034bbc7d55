#include "formats/coreai/write/schedule.h"

#include <unordered_set>

namespace pippin::coreai {
namespace {

void drop_unused(Block& block, std::unordered_set<Val>& used) {
  std::vector<Operation> kept;
  for (auto op = block.ops.rbegin(); op != block.ops.rend(); ++op) {
    const auto is_used = [&](Val result) { return used.contains(result); };
    if (!op->results.empty() && std::ranges::none_of(op->results, is_used)) continue;
    used.insert(op->operands.begin(), op->operands.end());
    for (Block& region : op->regions) drop_unused(region, used);
    kept.push_back(std::move(*op));
  }
  block.ops.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

bool is_control(const Operation& op) { return op.name.starts_with("controlflow."); }

bool is_small(const Operation& op) {
  constexpr int64_t kLargest = 64;
  const auto has_few = [](Val result) {
    return result->tensor.is_static() && element_count(result->tensor.shape) <= kLargest;
  };
  return !is_control(op) && !op.results.empty() && std::ranges::all_of(op.results, has_few);
}

bool is_range(const Operation& op) { return op.name == "primitive.range_v1"; }

/// Moves the ranges, with what they read, before the other ops.
void put_ranges_first(std::vector<Operation>& ops) {
  std::unordered_set<Val> needed;
  const auto is_needed = [&](const Operation& op) {
    return is_range(op) ||
           std::ranges::any_of(op.results, [&](Val result) { return needed.contains(result); });
  };
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    if (is_needed(*op)) needed.insert(op->operands.begin(), op->operands.end());
  }
  std::stable_partition(ops.begin(), ops.end(), is_needed);
}

bool has_free_sizes(const Operation& op) {
  return std::ranges::any_of(op.results, [](Val result) { return !result->tensor.is_static(); });
}

}  // namespace

void drop_unused(Block& block) {
  std::unordered_set<Val> used;
  drop_unused(block, used);
}

void hoist_small_ops(Block& block) {
  for (Operation& op : block.ops) {
    if (is_control(op)) std::ranges::for_each(op.regions, hoist_small_ops);
  }
  if (std::ranges::none_of(block.ops, has_free_sizes)) return;
  // Each op that stays starts a run, and a small one joins the latest run that it reads from.
  std::vector<std::vector<Operation>> runs(1);
  std::unordered_map<Val, size_t> run_of;
  for (Operation& op : block.ops) {
    size_t run = is_small(op) || is_range(op) ? 0 : runs.size();
    for (const Val operand : op.operands) run = std::max(run, run_of[operand]);
    for (const Val result : op.results) run_of[result] = run;
    if (run == runs.size()) runs.emplace_back();
    runs[run].push_back(std::move(op));
  }
  block.ops.clear();
  for (std::vector<Operation>& run : runs) {
    put_ranges_first(run);
    std::ranges::move(run, std::back_inserter(block.ops));
  }
}

}  // namespace pippin::coreai
