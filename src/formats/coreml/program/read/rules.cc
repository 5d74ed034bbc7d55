#include "formats/coreml/program/read/rules.h"

#include <array>

#include "base/lists.h"
#include "formats/coreml/container/versions.h"

namespace pippin::coreml {
namespace {

constexpr int64_t kHighestRank = 5;

bool has_negative_constant(const Operation& op, std::string_view name) {
  const Constant* constant = op.input(name).constant();
  if (constant == nullptr) return false;
  const std::vector<double> values = constant->load().to_doubles();
  return std::any_of(values.begin(), values.end(), [](double value) { return value < 0; });
}

bool has_even_pads(const Operation& op) {
  const Ints pads = op.text("pad_type", "valid") == "custom" ? op.ints("pad", {}) : Ints();
  for (size_t i = 0; i + 1 < pads.size(); i += 2) {
    if (pads[i] != pads[i + 1]) return false;
  }
  return true;
}

void check_tensor(const Type& type) {
  if (!type.is_ranked()) return;
  require(type.rank() <= kHighestRank, "rule 2: {} has a rank above {}", type, kHighestRank);
  require(type.dtype() != DType::kFloat64, "rule 5: no op computes in {}", type.dtype());
}

void check_tensors(const Operation& op) {
  if (op.type == "const") return;  // Its users decide what it may be.
  for (const Type& result : op.declared) {
    check_tensor(result);
    require(!result.is_ranked() || !contains(result.shape(), Dim(0)), "rule 4: {} is empty",
            result);
  }
  if (op.type.starts_with("constexpr_") || op.has("ls")) return;
  for (const auto& [name, argument] : op.arguments) {
    for (const Value value : argument.values) {
      if (argument.is_constant) check_tensor(value.type());
    }
  }
}

void check_indices(const Operation& op) {
  require(op.spec < kIos17 || !has_negative_constant(op, "indices"),
          "rule 8: from ios17 an index must not be negative");
  if (op.type == "gather_nd")
    require(op.input("x").dtype() != DType::kBool, "rule 9: the data must not be bool");
  if (op.type == "gather") {
    require(op.input("x").rank() < kHighestRank || op.input("indices").rank() > 0,
            "rule 10: data of rank 5 cannot take a scalar index");
  }
}

void check_window(const Operation& op) {
  const bool pools = op.type.ends_with("_pool");
  if (op.text("pad_type", "valid") == "same_lower") {
    require(op.spec >= kIos16 && !(pools && op.input("x").rank() == 3),
            "rule 17: same_lower needs ios16, and does not suit a 1-D pool");
  }
  require(!pools || !op.flag("ceil_mode") || has_even_pads(op),
          "rule 18: ceil_mode needs equal pads on both sides");
  require(op.type != "l2_pool" || op.input("x").rank() <= 4, "rule 18: an L2 pool stops at rank 4");
  require(op.type != "conv_transpose" || has_even_pads(op),
          "rule 19: the pads must be equal on both sides");
}

void check_reduction(const Operation& op) {
  require(op.input("x").rank() > 0 && !op.ints("axes", {0}).empty(),
          "rule 13: a reduction needs an axis");
}

void check_batch_norm(const Operation& op) {
  const int64_t rank = op.input("x").rank();
  require(rank == 3 || rank == 4, "rule 11: the input must have rank 3 or 4");
}

void check_layer_norm(const Operation& op) {
  const Ints axes = resolve_axes(op.ints("axes"), op.input("x").rank());
  require(!axes.empty() && axes == iota(axes.front(), axes.back() + 1),
          "rule 12: the axes {} must be sorted and adjacent", axes);
}

void check_split(const Operation& op) {
  require(op.declared.size() > 1, "rule 13: a split needs two outputs");
}
void check_transpose(const Operation& op) {
  require(op.input("x").rank() > 1, "rule 13: a transpose needs two axes");
}

void check_mod(const Operation& op) {
  require(!has_negative_constant(op, "x") && !has_negative_constant(op, "y"),
          "rule 16: the operands must not be negative");
}

void check_pad(const Operation& op) {
  if (!op.arguments.at("pad").is_constant) {
    require(op.input("x").rank() == 1, "rule 20: amounts known only at run time need rank 1");
  } else if (const Ints amounts = op.ints("pad");
             op.text("mode") != "constant" && amounts.size() > 4) {
    require(all_equal(sublist(amounts, 0, std::ssize(amounts) - 4), 0),
            "rule 20: this mode pads only the last two axes");
  }
}

void check_prelu(const Operation& op) {
  require(op.input("x").rank() == 4, "rule 21: the input must have rank 4");
}

void check_quantisation(const Operation& op) {
  const Value scale = op.input("scale");
  require(scale.rank() == 0 || (scale.rank() == 1 && scale.dim(0) != 1 && op.has("axis")),
          "rule 22: the scale must be a scalar, or a longer vector with an axis");
}

void check_linear(const Operation& op) {
  require(is_float(op.input("x").dtype()), "rule 23: the input must be floating-point");
}

void check_squeeze(const Operation& op) {
  for (const int64_t axis : op.ints("axes", {})) {
    require(may_equal(op.input("x").dim(axis), 1), "rule 23: axis {} does not have size 1", axis);
  }
}

void check_slice_update(const Operation& op) {
  require(op.input("update").rank() > 0, "rule 23: the update must not be a scalar");
}

void check_resample(const Operation& op) {
  require(op.text("sampling_mode") != "bilinear" || op.text("padding_mode") != "reflection" ||
              op.flag("align_corners"),
          "rule 24: bilinear sampling with reflection needs align_corners");
}

void check_pow(const Operation& op) {
  const bool is_constant = op.arguments.at("x").is_constant && op.input("x").constant() != nullptr;
  require(!is_constant || !all_equal(op.input("x").constant()->load().to_doubles(), 2.0),
          "rule 30: a base of 2 gives the square of the exponent");
}

bool is_flexible(const Type& type) { return type.is_ranked() && !type.is_static(); }

void check_select(const Operation& op) {
  const Values operands{op.input("cond"), op.input("a"), op.input("b")};
  if (op.declared.empty() || !is_flexible(op.declared.front())) return;
  Dims whole;
  for (const Value operand : operands) {
    if (!operand.type().is_ranked()) return;
    whole = broadcast(whole, operand.shape());
  }
  // The file may know a size that cannot be inferred, since its inputs share no symbols.
  const Dims& declared = op.declared.front().shape();
  for (size_t axis = 0; declared.size() == whole.size() && axis < whole.size(); ++axis) {
    if (declared[axis].is_static()) whole[axis] = declared[axis];
  }
  const auto keeps = [](const Dim& own, const Dim& size) { return own != 1 || size == 1; };
  for (const Value operand : operands) {
    require(std::ranges::equal(operand.shape(), whole, keeps),
            "rule 31: {} must not be broadcast to a flexible shape", operand.type());
  }
}

void check_attention(const Operation& op) {
  require(!op.has("attn_mask") || !is_flexible(op.arguments.at("attn_mask").declared),
          "rule 34: the mask must have a fixed shape");
}

void check_overflow(const Operation& op) {
  require(op.type == "softplus_parametric" || op.input("x").dtype() != DType::kFloat16,
          "rule 35: in fp16 it overflows on the Neural Engine");
}

void check_weights(const Operation& op) {
  require(!op.arguments.at("weight").is_cast_constant,
          "rule 36: constant weights must not pass through a cast");
}

struct Rule {
  std::string_view prefix;  ///< Of the types of op that it covers.
  void (*check)(const Operation& op);
};

constexpr auto kRules = std::to_array<Rule>({
    {"avg_pool", check_window},
    {"batch_norm", check_batch_norm},
    {"conv", check_window},
    {"conv", check_weights},
    {"dequantize", check_quantisation},
    {"gather", check_indices},
    {"l2_pool", check_window},
    {"layer_norm", check_layer_norm},
    {"linear", check_linear},
    {"max_pool", check_window},
    {"mod", check_mod},
    {"pad", check_pad},
    {"pow", check_pow},
    {"prelu", check_prelu},
    {"quantize", check_quantisation},
    {"reduce_", check_reduction},
    {"reduce_log_sum_exp", check_overflow},
    {"resample", check_resample},
    {"scaled_dot_product_attention", check_attention},
    {"scatter", check_indices},
    {"select", check_select},
    {"slice_update", check_slice_update},
    {"softplus", check_overflow},
    {"split", check_split},
    {"squeeze", check_squeeze},
    {"transpose", check_transpose},
});

}  // namespace

void check_rules(const Operation& op) {
  check_tensors(op);
  for (const Rule& rule : kRules) {
    if (op.type.starts_with(rule.prefix)) rule.check(op);
  }
}

}  // namespace pippin::coreml
