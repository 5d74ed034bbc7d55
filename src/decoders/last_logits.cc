#include "decoders/last_logits.h"

#include <algorithm>

#include "base/lists.h"
#include "decoders/chunking.h"
#include "decoders/memories.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// Its length along `axis`, or 0 if the port holds no logits with such an axis.
int64_t rows_of_logits(const Port& port, int64_t axis) {
  const bool suits =
      port.means(Meaning::kNextToken) && port.type.is_static() && port.type.rank() > axis + 1;
  return suits ? port.type.shape()[axis].value() : 0;
}

bool is_layer_on_rows(const Node& node) {
  const auto* product = node.as<MatMul>();
  return node.as<Linear>() != nullptr || (product != nullptr && !product->transpose_a);
}

/// Whether the node treats each row of `data` alike, and leaves it a row.
bool works_by_row(const Node& node, Value data) {
  const auto suits = [&](Value input) {
    return !input || input == data || input.rank() == 0 || input.size() == input.dim(-1);
  };
  if (node.op.has(kElementwise)) return std::ranges::all_of(node.inputs, suits);
  if (const auto* op = node.as<Transpose>()) return op->perm.back() == data.rank() - 1;
  return node.op.has(kKeepsOrder) && node.output().dim(-1) == data.dim(-1);
}

class LastPosition : public Rewriter {
 public:
  LastPosition(const Signature& signature, int64_t axis, int64_t chunk)
      : Rewriter(folder()), signature_(signature), axis_(axis), chunk_(chunk) {}

 private:
  Value visit_parameter(size_t index, Value old) override {
    const Value given = Rewriter::visit_parameter(index, old);
    if (signature_.inputs[index].means(Meaning::kNewLength))
      is_last_ = equal(arange(builder(), chunk_), cast(given, DType::kInt64) - 1);
    return given;
  }

  Value visit_result(size_t index, Value value) override {
    return index == 0 ? before_head(value, axis_) : value;
  }

  /// A sum, since a gather at a computed index would leave the Neural Engine.
  Value last_row(Value x, int64_t axis) const {
    return reduce_sum(select(along(is_last_, axis, x.rank()), x, 0), {axis}, kKeepDims);
  }

  /// The axis of the positions, if x has one row for each and no more.
  std::optional<int64_t> axis_of_rows(Value x) const {
    if (!is_float(x.dtype()) || x.rank() < 2 || x.size() != x.dim(-1) * chunk_) return {};
    const int64_t axis = std::ranges::find(x.shape(), Dim(chunk_)) - x.shape().begin();
    return axis + 1 < x.rank() ? std::optional(axis) : std::nullopt;
  }

  /// The last row of x, taken before the layer that makes x where what lies between allows that.
  Value before_head(Value x, int64_t axis) {
    const Node* node = x.producer();
    if (node == nullptr || axis_of_rows(x) != axis) return last_row(x, axis);
    const auto is_computed = [](Value input) { return input && !is_weight(input); };
    const auto data = std::ranges::find_if(node->inputs, is_computed);
    if (std::ranges::count_if(node->inputs, is_computed) != 1) return last_row(x, axis);
    const std::optional<int64_t> data_axis = axis_of_rows(*data);
    const bool is_head = data == node->inputs.begin() && is_layer_on_rows(*node);
    if (!data_axis || !(is_head || works_by_row(*node, *data))) return last_row(x, axis);

    builder().set_source(node->source);
    const Value row = is_head ? last_row(*data, *data_axis) : before_head(*data, *data_axis);
    builder().set_source(node->source);
    Dims shape = x.shape();
    shape[axis] = 1;
    if (node->as<Reshape>() != nullptr) return reshape(row, shape);
    Values inputs = node->inputs;
    inputs[data - node->inputs.begin()] = row;
    return builder().add_node(node->op, inputs).front();
  }

  const Signature& signature_;
  int64_t axis_;
  int64_t chunk_;
  Value is_last_;
};

}  // namespace

void keep_last_logits(Model& model, int64_t axis, int64_t chunk) {
  remove_outputs(model, [&](const Port& port) {
    return !port.is_state() && rows_of_logits(port, axis) != chunk;
  });
  refuse_unless(without_state(model.signature.outputs).size() == 1,
                "it takes a decoder with one output of logits for each position");
  tidy(model.graph);
  add_new_length(model, chunk);
  model.graph = LastPosition(model.signature, axis, chunk).run(model.graph);
  model.signature.outputs.front().type = model.graph.results.front().type();
}

const Function* prompt_function(const Outline& outline, const std::string& source) {
  int64_t longest = 1;
  for (const Function& function : outline.functions) {
    const std::optional<Chunking> chunking = Chunking::of(function.inputs, outline.manifest);
    if (!chunking || function.source != source) continue;
    const int64_t chunk = chunking->chunk_of(function.inputs);
    for (const Port& port : function.outputs) {
      const int64_t rows = rows_of_logits(port, chunking->axis);
      if (rows == 1 && chunk == longest && chunk > 1) return &function;
      longest = std::max(longest, rows);
    }
  }
  return nullptr;
}

}  // namespace pippin
