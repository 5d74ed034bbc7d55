#include "targets/coreml/program/placement.h"

#include <cmath>
#include <filesystem>
#include <set>
#include <unordered_map>

#include "base/lists.h"
#include "base/option.h"
#include "formats/coreml/program/read/listing.h"
#include "ir/state_padding.h"
#include "targets/neural_engine/long_axes.h"

namespace pippin {
namespace {

using coreml::ListedOp;

constexpr int64_t kLongestAxis = 65536;
constexpr int64_t kWidestKernel = 15;

bool is_one_of(const ListedOp& op, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, op.type) != types.end();
}

/// A size that is not fixed counts as 1.
Shape sizes_of(const Type& type) {
  Shape sizes;
  for (const Dim& size : type.is_ranked() ? type.shape() : Dims())
    sizes.push_back(size.is_static() ? size.value() : 1);
  return sizes;
}

Shape sizes_of(const ListedOp& op, std::string_view parameter) {
  return op.operand(parameter) != nullptr ? sizes_of(op.operand(parameter)->type) : Shape();
}

/// The product of sizes[first:last], where a negative position counts from the end.
double volume(const Shape& sizes, int64_t first = 0, int64_t last = INT64_MAX) {
  double product = 1;
  const int64_t rank = std::ssize(sizes);
  for (int64_t i = std::max<int64_t>(first < 0 ? first + rank : first, 0);
       i < std::min(last < 0 ? last + rank : last, rank); ++i)
    product *= static_cast<double>(sizes[i]);
  return product;
}

double multiply_adds(const ListedOp& op) {
  const Shape result = op.results.empty() ? Shape() : sizes_of(op.results.front());
  const Shape x = sizes_of(op, "x");
  if (is_one_of(op, {"conv", "linear"})) return volume(result) * volume(sizes_of(op, "weight"), 1);
  if (op.type == "conv_transpose") return volume(x) * volume(sizes_of(op, "weight"), 1);
  if (op.type == "matmul")
    return volume(result) *
           std::sqrt(volume(x, -2) * volume(sizes_of(op, "y"), -2) / volume(result, -2));
  if (op.type == "scaled_dot_product_attention")
    return (volume(result) + volume(sizes_of(op, "query"))) * volume(sizes_of(op, "key"), -2, -1);
  double per_step = 0;
  for (const ListedOp::Operand& operand : op.operands)
    per_step += operand.parameter.starts_with("weight_") ? volume(sizes_of(operand.type)) : 0;
  return per_step * volume(x, 0, 2);
}

bool has_blocks(const ListedOp::Operand& weights) {
  if (weights.producer == nullptr || weights.producer->type != "constexpr_blockwise_shift_scale")
    return false;
  const Shape scale = sizes_of(*weights.producer, "scale");
  const Shape data = sizes_of(*weights.producer, "data");
  int varying = 0;
  for (size_t axis = 0; axis < scale.size(); ++axis)
    varying += scale[axis] == 1 ? 0 : scale[axis] == data.at(axis) ? 1 : 2;
  return varying > 1;
}

/// Why the unit has no kernel for the op. Empty if it has one.
std::string lack_of_kernel(const ListedOp& op) {
  if (is_one_of(op, {"lstm", "gru", "rnn"}))
    return fmt::format("a recurrent layer; with a fixed {}, a short one is unrolled",
                       Option{"shape"});
  if (is_one_of(op, {"cond", "while_loop", "make_list"}) || op.type.starts_with("list_"))
    return fmt::format("a branch or loop; {} can settle a condition", Option{"bind"});
  if (op.type == "shape")
    return fmt::format("arithmetic on sizes; fix them with {}", Option{"shape"});
  const bool lacks_one =
      op.type.starts_with("scatter") || op.type.starts_with("logical_") ||
      is_one_of(op, {"acos", "asin", "atanh", "band_part", "cosh", "cumsum", "mod",
                     "non_maximum_suppression", "non_zero", "one_hot", "random_bernoulli",
                     "random_categorical", "random_normal", "reduce_prod", "reverse_sequence",
                     "sinh", "sliding_windows", "tan"});
  if (!lacks_one || op.type == "logical_not") return {};
  return fmt::format("it has no {}; near the end, {} can cut the graph before it", op.type,
                     Option{"output"});
}

/// Why the unit cannot hold one of the tensors. Empty if it can hold all.
std::string unfit_tensor(const Types& tensors, bool has_shape_lists) {
  const auto any = [&](const auto& holds) {
    return std::ranges::any_of(tensors,
                               [&](const Type& type) { return type.is_tensor() && holds(type); });
  };
  if (any([](const Type& type) { return type.dtype() == DType::kFloat32; }))
    return fmt::format("fp32; with {}, real {} or a lower {} may leave less in it",
                       Option{"precision", "auto"}, Option{"inputs"}, Option{"min-snr"});
  if (any([](const Type& type) { return type.dtype() == DType::kInt32; }))
    return "32-bit integers, which cost little at the start or the end";
  if (!has_shape_lists && any([](const Type& type) { return !type.is_static(); }))
    return fmt::format("a size with a range; give a list, such as {}",
                       Option{"dim", "32,64,128", "NAME"});
  const auto is_too_long = [](const Type& type) {
    const Shape sizes = chain({1, 1}, sizes_of(type));
    return std::max(sizes.back(), sizes.end()[-2]) > kLongestSide ||
           std::ranges::max(sizes) > kLongestAxis;
  };
  return any(is_too_long) ? fmt::format("an axis longer than {}", kLongestSide) : "";
}

/// The first rule that keeps the op off. Empty if none does.
std::string reason_to_leave(const ListedOp& op, bool has_shape_lists) {
  if (std::string reason = lack_of_kernel(op); !reason.empty()) return reason;
  if (op.type.starts_with("gather") && op.operand("indices")->type.dtype() == DType::kInt32)
    return "a gather by 32-bit indices, which costs little at the start or the end";
  Types tensors = op.results;
  for (const ListedOp::Operand& operand : op.operands) {
    const bool is_position = op.type == "slice_update";
    if (!operand.is_constant && !is_position) tensors.push_back(operand.type);
  }
  if (std::string reason = unfit_tensor(tensors, has_shape_lists); !reason.empty()) return reason;
  if (op.type == "conv" && sizes_of(op, "weight").back() > kWidestKernel &&
      all_equal(op.operand("strides")->integers, 1))
    return fmt::format("a kernel wider than {}", kWidestKernel);
  if (op.type == "pad") {
    const Ints& pads = op.operand("pad")->integers;
    if (pads.size() > 4 && !all_equal(sublist(pads, 0, std::ssize(pads) - 4), 0))
      return "padding of channels";
  }
  if (std::ranges::any_of(op.operands, has_blocks))
    return fmt::format("weights with scales in blocks; {} uses forms that stay",
                       Option{"max-size"});
  return {};
}

/// Nearly every model casts at its interface, which costs no change of unit.
bool is_interface_cast(const ListedOp& op) {
  return op.type == "cast" && (op.operand("x")->producer == nullptr || op.gives_output);
}

Placement placement_of(const coreml::Listing& listing) {
  struct Unit {
    bool is_off;
    int64_t changes;
  };
  Placement placement{.function = listing.function};
  std::unordered_map<const ListedOp*, Unit> units;
  std::map<std::string, Placement::Cause> causes;
  double total = 0;
  double off = 0;
  for (const ListedOp& op : listing.ops) {
    if (op.makes_constant() || is_interface_cast(op) || op.type == "classify") continue;
    const std::string reason = reason_to_leave(op, listing.has_shape_lists);
    Unit unit{!reason.empty(), 0};
    for (const ListedOp::Operand& operand : op.operands) {
      const auto before = units.find(operand.producer);
      if (before == units.end()) continue;
      unit.changes = std::max(
          unit.changes, before->second.changes + (before->second.is_off != unit.is_off ? 1 : 0));
    }
    units[&op] = unit;
    placement.changes_of_unit = std::max(placement.changes_of_unit, unit.changes);
    total += multiply_adds(op);
    if (!unit.is_off) continue;
    off += multiply_adds(op);
    placement.off.push_back({fmt::format("{} '{}'", op.type, op.name), reason});
    Placement::Cause& cause =
        causes
            .try_emplace(reason,
                         Placement::Cause{.reason = reason, .first_op = placement.off.back().node})
            .first->second;
    ++cause.ops;
    cause.share += multiply_adds(op);
  }
  if (total > 0) placement.able_share = 1 - off / total;
  for (auto& [reason, cause] : causes) {
    cause.share /= std::max(total, 1.0);
    placement.causes.push_back(cause);
  }
  std::ranges::stable_sort(placement.causes, std::greater(), [](const Placement::Cause& cause) {
    return std::pair(cause.share, cause.ops);
  });
  return placement;
}

int64_t bytes_in(const std::string& package) {
  int64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(package))
    bytes += entry.is_regular_file() ? static_cast<int64_t>(entry.file_size()) : 0;
  return bytes;
}

struct StateUse {
  int64_t written = 0;  ///< The most in any function.
  bool is_misaligned = false;

  void add(const coreml::Listing& listing) {
    std::set<std::string> names;
    for (const ListedOp& op : listing.ops) {
      const ListedOp::Operand* state = op.type == "write_state" ? op.operand("input") : nullptr;
      if (state != nullptr) names.insert(state->input);
      if (op.type == "read_state" &&
          state_padding(chain({1}, sizes_of(op.results.at(0))).back()) > 0)
        is_misaligned = true;
    }
    written = std::max<int64_t>(written, std::ssize(names));
  }
};

std::vector<std::string> risks_of(const StateUse& states, size_t functions) {
  constexpr int64_t kMostStatesSeenToWork = 2;
  std::vector<std::string> risks;
  if (states.is_misaligned)
    risks.push_back(fmt::format("the last size of a state is no multiple of {}", kStateAlignment));
  if (functions > 1 && states.written > kMostStatesSeenToWork)
    risks.push_back(fmt::format("several functions share {} states", states.written));
  for (std::string& risk : risks)
    risk += ", which is reported to fail there; if it does, load the model with .cpuAndGPU";
  return risks;
}

}  // namespace

Placement estimate_placement(const std::string& path, const std::string& function) {
  std::vector<Placement> placements;
  StateUse states;
  coreml::list_functions(path, [&](const coreml::Listing& listing) {
    placements.push_back(placement_of(listing));
    states.add(listing);
  });
  const auto fitness = [&](const Placement& placement) {
    return std::tuple(placement.function != function, placement.able_share.value_or(1),
                      -placement.changes_of_unit);
  };
  Placement worst = std::move(*std::ranges::min_element(placements, {}, fitness));
  worst.bytes = bytes_in(path);
  if (worst.able_share != 0.0) worst.risks = risks_of(states, placements.size());
  return worst;
}

}  // namespace pippin
