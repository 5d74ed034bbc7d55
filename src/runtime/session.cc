#include "runtime/session.h"

#include <chrono>

#include "base/lists.h"
#include "ops/control.h"
#include "ops/random.h"
#include "runtime/kernel.h"

namespace pippin {
namespace {

bool suits(const Tensor& tensor, const Type& type) {
  if (!type.is_tensor()) return !tensor || type.kind() == Type::Kind::kUnknown;
  if (!tensor || tensor.dtype() != type.dtype()) return false;
  const auto may_be = [](const Dim& size, int64_t found) {
    return size.is_static() ? size.constant() == found : may_equal(size, found);
  };
  return !type.is_ranked() || std::ranges::equal(type.shape(), tensor.shape(), may_be);
}

bool holds(const Datum& condition) { return condition.tensor.item() != 0; }

Tensor view_for(const Step& step, const Tensor& whole) {
  if (!step.view_start) return whole.reshaped(step.shape);
  // A pool overwrites a buffer that has one holder. A view may have many, and so counts as two.
  const auto holders = std::make_shared<std::pair<Tensor, Tensor>>(whole, whole);
  std::byte* start = &holders->first.mutable_bytes()[*step.view_start * byte_size(whole.dtype())];
  return {whole.dtype(), step.shape, std::shared_ptr<std::byte>(holders, start)};
}

template <class Work>
void at_node(const Node& node, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw error.at(node.label());
  }
}

}  // namespace

Data Session::run(const Plan& plan, Data arguments) {
  const BufferPool::Use use(store_.pool);
  bind(plan, arguments);
  return follow(plan, /*is_outermost=*/true);
}

const Slot* Session::kept(Value value) const {
  return store_.kept ? &(*store_.kept)[value.data().number] : nullptr;
}

Datum& Session::datum(Value value) {
  Datum& held = slot(value).datum;
  if (held.tensor || value.constant() == nullptr) return held;
  if (const Slot* constant = kept(value)) held = constant->datum;
  if (!held.tensor) held = value.constant()->load();
  return held;
}

const simd::Floats* Session::floats(Value value) {
  if (!value) return nullptr;
  const Slot* constant = kept(value);
  if (constant != nullptr && constant->floats) return constant->floats.get();
  Slot& own = slot(value);
  if (!own.floats && !own.datum.tensor && store_.weights.has(value))
    own.floats = std::make_shared<simd::Floats>(store_.weights.load(value));
  return own.floats ? own.floats.get() : &views_.emplace_back(datum(value).tensor);
}

float Session::number_in(Value value) { return static_cast<float>(datum(value).tensor.item()); }

Datum Session::take(const Values& values, size_t index, const Values& spent) {
  constexpr size_t kLongestSearched = 1024;
  const Value value = values[index];
  if (!value) return {};
  const bool is_last = values.size() <= kLongestSearched && contains(spent, value) &&
                       !contains(std::span(values).subspan(index + 1), value);
  return Argument{datum(value), is_last}.take();
}

void Session::set(Value value, Datum datum) {
  if (!suits(datum.tensor, value.type()))
    fail("expects {}, got {}{}", value.type(), datum.tensor.dtype(), datum.tensor.shape());
  set_unchecked(value, std::move(datum));
}

void Session::set_unchecked(Value value, Datum datum) {
  if (hooks_.observe && datum.tensor) hooks_.observe(value, datum.tensor);
  slot(value).datum = std::move(datum);
}

void Session::bind(const Plan& plan, Data& arguments) {
  for (size_t i = 0; i < plan.parameters.size(); ++i) {
    set(plan.parameters[i], std::move(arguments.at(i)));
    if (plan.parameters[i].data().uses == 0) slot(plan.parameters[i]) = {};
  }
}

Data Session::follow(const Plan& plan, bool is_outermost) {
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    constexpr size_t kMostSlightSteps = 16;  // Between two reports.
    if (hooks_.progress && (!plan.steps[i].is_slight || i % kMostSlightSteps == 0)) {
      if (is_outermost) done_ = static_cast<double>(i) / static_cast<double>(plan.steps.size());
      hooks_.progress("running", done_);
    }
    take_step(plan.steps[i]);
  }
  if (hooks_.progress && plan.steps.empty()) hooks_.progress("running", done_);
  Data results;
  results.reserve(plan.graph->results.size());
  for (size_t i = 0; i < plan.graph->results.size(); ++i)
    results.push_back(take(plan.graph->results, i, plan.spent));
  for (const Value value : plan.spent) slot(value) = {};
  return results;
}

void Session::take_step(const Step& step) {
  using Clock = std::chrono::steady_clock;
  const Node& node = step.first();
  const Clock::time_point start = hooks_.timed ? Clock::now() : Clock::time_point();
  bool is_done = true;
  at_node(node, [&] {
    if (step.fast != nullptr) {
      is_done = run_fast(step);
      views_.clear();
    } else if (step.is_view) {
      set_unchecked(node.output(), view_for(step, datum(node.input(0)).tensor));
    } else if (step.regions.empty()) {
      run_plain(node, step.types, step.spent);
    } else {
      Data results = run_regions(step);
      for (size_t i = 0; i < results.size(); ++i) set(node.output(i), std::move(results[i]));
    }
  });
  if (!is_done) run_unfused(step);
  for (const Value value : step.spent) slot(value) = {};
  if (hooks_.timed && step.regions.empty())
    hooks_.timed(node, std::chrono::duration<double>(Clock::now() - start).count());
}

Shape Session::result_shape(const Step& step) const {
  if (step.fast == fast_copy) return inputs_[0]->shape();
  if (!step.types.empty()) return step.shape;
  std::vector<ValueData> known(inputs_.size());
  Node node{step.first().op, step.inputs};
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] == nullptr) continue;
    known[i].type = Type(step.inputs[i].dtype(), to_dims(inputs_[i]->shape()));
    node.inputs[i] = Value(&known[i]);
  }
  return to_ints(node.op.infer(node).front().shape());
}

bool Session::run_fast(const Step& step) {
  const DType dtype = step.result().dtype();
  const Value source = step.inputs[0];
  const Tensor& held = slot(source).datum.tensor;
  // Bytes are read in vectors that reach beyond a thread's own piece.
  const bool may_overwrite = keeps_shape(step.fast) && is_float(dtype) && held.dtype() == dtype &&
                             contains(step.spent, source);
  Tensor result = may_overwrite ? store_.pool.reuse(held, held.shape()) : Tensor();

  views_.reserve(step.inputs.size() + step.tail.size());  // Inputs and stages point into it.
  inputs_.clear();
  for (const Value input : step.inputs) inputs_.push_back(floats(input));
  if (!result) result = Tensor(dtype, result_shape(step));
  tail_.clear();
  for (const Link& link : step.tail) {
    simd::Stage& stage = tail_.emplace_back(link.stage);
    if (link.scale) stage.alpha = number_in(link.scale);
    if (link.zero) stage.beta = number_in(link.zero);
    if (!link.operand) continue;
    stage.operand = floats(link.operand);
    const auto spread = simd::Spread::of(stage.operand->shape(), result.shape());
    if (!spread) return false;
    stage.spread = *spread;
  }
  if (result.size() > 0 && !step.fast(step.first().op, {inputs_, result, tail_})) return false;
  if (step.types.empty()) {
    set(step.result(), std::move(result));
  } else {
    set_unchecked(step.result(), std::move(result));
  }
  return true;
}

void Session::run_unfused(const Step& step) {
  if (step.nodes.size() == 1)
    return at_node(step.first(), [&] { run_plain(step.first(), {}, {}); });
  for (const Node* node : step.nodes) take_step(step_alone(*node, store_.weights));
  for (const Node* node : std::span(step.nodes).first(step.nodes.size() - 1))
    slot(node->output()) = {};
}

void Session::run_plain(const Node& node, const Types& fixed, const Values& spent) {
  if (const auto* assumption = node.as<Assume>()) {
    require(holds(datum(node.input(0))), "{}", assumption->message);
    return set(node.output(), datum(node.input(1)));
  }
  if (is_container_op(node.op)) {
    Datum absent;
    std::vector<Argument> arguments;
    for (const Value input : node.inputs)
      arguments.push_back({input ? datum(input) : absent, contains(spent, input)});
    return set(node.output(), run_container_op(node.op, arguments));
  }
  Tensors& inputs = tensors_;
  for (size_t i = 0; i < node.inputs.size(); ++i)
    inputs.push_back(take(node.inputs, i, spent).tensor);
  std::optional<Op> seeded;
  if (hooks_.fixes_draws && node.as<Random>() != nullptr) {
    Random random = *node.as<Random>();
    random.seed = 0;
    seeded = random;
  }
  const Op& op = seeded ? *seeded : node.op;
  const Types found = fixed.empty() ? result_types(op, inputs) : Types();
  Tensors results = run_kernel(op, {inputs, fixed.empty() ? found : fixed, false, &store_.pool});
  inputs.clear();
  for (size_t i = 0; i < results.size(); ++i) set(node.output(i), std::move(results[i]));
}

Data Session::run_regions(const Step& step) {
  const Node& node = step.first();
  if (node.as<If>() != nullptr) return follow(step.regions[holds(datum(node.input(0))) ? 0 : 1]);
  const Plan& condition = step.regions[0];
  const Plan& body = step.regions[1];
  Data variables;
  for (const Value input : node.inputs) variables.push_back(datum(input));
  while (true) {
    for (size_t i = 0; i < variables.size(); ++i) {
      if (condition.parameters[i].data().uses > 0) set(condition.parameters[i], variables[i]);
    }
    if (!holds(follow(condition).front())) return variables;
    bind(body, variables);
    variables = follow(body);
  }
}

}  // namespace pippin
