#include "steps/pipeline.h"

#include <list>

#include "ir/spelling.h"
#include "steps/table.h"

namespace pippin::steps {
namespace {

std::string label(std::string_view stage, const std::vector<Step>& steps, size_t index) {
  return fmt::format("{} step {} ({})", stage, index + 1, steps[index].name);
}

/// For messages. A size that is computed from free ones shows as "?".
Type shown(Value value) {
  if (!value.type().is_ranked()) return value.type();
  Dims shape = value.shape();
  for (Dim& size : shape) size = size.complexity() > 1 ? Dim::fresh() : size;
  return value.type().with_shape(shape);
}

std::string types_of(const Values& values) {
  Types types;
  for (const Value value : values) types.push_back(shown(value));
  return join(types, " and ");
}

/// The model's inputs as they must be before the steps, where each step takes one value to one.
std::vector<Port> inputs_before(const std::vector<Step>& pre, std::vector<Port> ports) {
  std::map<std::string, size_t> port_by_name;
  for (size_t i = 0; i < ports.size(); ++i) port_by_name[ports[i].name] = i;
  std::vector<size_t> port_of_step;
  for (size_t i = 0; i < pre.size(); ++i) {
    const Step& step = pre[i];
    size_t port = port_of_step.empty() ? 0 : port_of_step.back();
    in_context(label("pre", pre, i), [&] {
      require(
          kind_named(step.name).needs != nullptr && step.inputs.size() <= 1 && !ports.empty(),
          "its input cannot be worked out from the model's; declare \"inputs\" in a pipeline file");
    });
    if (!step.inputs.empty() && port_by_name.contains(step.inputs[0]))
      port = port_by_name[step.inputs[0]];
    if (step.outputs.size() == 1) port_by_name[step.outputs[0]] = port;
    port_of_step.push_back(port);
  }
  for (size_t i = pre.size(); i-- > 0;) {
    Port& port = ports[port_of_step[i]];
    const Kind& kind = kind_named(pre[i].name);
    const Type needed = in_context(label("pre", pre, i), [&] {
      return kind.needs(Arguments(pre[i].arguments, kind.parameters), port.type, port.name);
    });
    if (pre[i].name != "identity") port = {port.name, needed, port.source_name};
  }
  return ports;
}

bool suits(const Type& given, const Type& declared) {
  if (!declared.is_tensor() || !given.is_tensor()) return true;
  if (given.dtype() != declared.dtype()) return false;
  if (!declared.is_ranked() || !given.is_ranked()) return true;
  const auto fits = [](const Dim& size, const Dim& wanted) {
    return wanted.is_static() ? size == wanted : size == 0 || may_equal(size, wanted);
  };
  return std::ranges::equal(given.shape(), declared.shape(), fits);
}

/// The height and the width of a picture. Empty for any other input.
Dims sides_of(const Port& port, Value value) {
  if (!value.type().is_ranked() || value.rank() < 3) return {};
  const auto are_channels = [&](int64_t axis) {
    return value.dim(axis) == 1 || value.dim(axis) == 3;
  };
  const bool is_unknown = port.info.origin == Origin::kNone && value.rank() == 4;
  if (!port.means(Meaning::kImage) && !is_unknown) return {};
  if (are_channels(-3)) return {value.dim(-2), value.dim(-1)};
  return are_channels(-1) ? Dims{value.dim(-3), value.dim(-2)} : Dims();
}

/// The values on their way through the steps.
class Flow {
 public:
  void add_input(const Port& port, Value value) {
    current_.push_back(add_wire({port, value}, /*by_name=*/true));
  }

  void run(std::string_view stage, const std::vector<Step>& steps) {
    for (size_t i = 0; i < steps.size(); ++i) {
      const std::string position = label(stage, steps, i);
      in_context(position, [&] { run_step(steps[i], position); });
    }
  }

  void run_model(const std::vector<Port>& declared, const ModelCall& call) {
    require(current_.size() >= declared.size(),
            "the model takes {} inputs, but the steps before it give {}", declared.size(),
            current_.size());
    const Wires taken = sublist(current_, 0, std::ssize(declared));
    for (size_t i = 0; i < taken.size(); ++i) {
      require(suits(taken[i]->value.type(), declared[i].type),
              "{} gives {}, but the model's input '{}' is {}", taken[i]->maker,
              shown(taken[i]->value), declared[i].name, declared[i].type);
      if (history_.empty()) history_ = taken[i]->history;
      if (picture_.empty()) picture_ = sides_of(declared[i], taken[i]->value);
      if (declared[i].means(Meaning::kMask) || declared[i].means(Meaning::kCacheMask))
        masks_.emplace_back(declared[i], taken[i]->value);
    }
    const auto [results, ports] = call(values_of(taken));
    Wires made;
    for (size_t i = 0; i < results.size(); ++i)
      made.push_back(add_wire({ports[i], results[i], "the model"}, true));
    current_ = chain(made, sublist(current_, std::ssize(declared)));
    focus_ = 0;
  }

  void add_outputs(const std::vector<std::string>& names, ModelBuilder& whole) const {
    Names given;
    for (const Wire* wire :
         names.empty() ? current_ : in_context("outputs", [&] { return find(names); })) {
      Port port = wire->port;
      port.name = given.fresh(port.name);
      whole.add_output(port, wire->value);
    }
  }

 private:
  struct Wire {
    Port port;
    Value value;
    std::string maker = "the pipeline's input";
    std::vector<Reframing> history = {};
  };
  using Wires = std::vector<const Wire*>;

  static Values values_of(const Wires& wires) {
    Values values;
    for (const Wire* wire : wires) values.push_back(wire->value);
    return values;
  }

  const Wire* add_wire(Wire wire, bool by_name) {
    const Wire* added = &wires_.emplace_back(std::move(wire));
    if (by_name) named_[added->port.name] = added;
    return added;
  }

  Wires find(const std::vector<std::string>& names) const {
    std::vector<std::string> known;
    for (const auto& [name, wire] : named_)
      known.push_back(fmt::format("{} ({})", name, shown(wire->value)));
    Wires found;
    for (const std::string& name : names) {
      require(named_.contains(name), "no earlier value is named '{}'; there are {}", name,
              join(known));
      found.push_back(named_.at(name));
    }
    return found;
  }

  Wires inputs_for(const Step& step, size_t count) const {
    Wires taken = step.inputs.empty() ? sublist(current_, focus_) : find(step.inputs);
    if (step.inputs.empty() && count != Kind::kAnyNumber && taken.size() > count)
      taken.resize(count);
    require(!taken.empty() && (count == Kind::kAnyNumber || taken.size() == count),
            "it takes {} values, but is given {}", count,
            taken.empty() ? "none" : types_of(values_of(taken)));
    return taken;
  }

  void run_step(const Step& step, const std::string& position) {
    const Kind& kind = kind_named(step.name);
    const size_t count =
        kind.takes_more ? std::max(kind.input_count, step.inputs.size()) : kind.input_count;
    const Wires taken = inputs_for(step, count);
    const Operands operands{Arguments(step.arguments, kind.parameters), values_of(taken), history_,
                            masks_, picture_};
    operands.x().builder().set_source(std::make_shared<Source>(Source{"step", step.name}));
    const Values results =
        in_context("given " + types_of(operands.values), [&] { return kind.apply(operands); });
    require(step.outputs.empty() || step.outputs.size() == results.size(),
            "it gives {}, but {} outputs are named", types_of(results), step.outputs.size());

    Wires made;
    for (size_t i = 0; i < results.size(); ++i) {
      const bool is_further = kind.takes_more && i >= kind.results.size();
      const Wire& origin = is_further ? *taken[i - kind.results.size() + kind.input_count]
                                      : *taken[taken.size() == results.size() ? i : 0];
      Wire wire{results[i] == origin.value ? origin.port : Port{origin.port.name, {}}, results[i],
                position, origin.history};
      if (i == 0 && kind.meaning != Meaning::kTensor)
        wire.port.info = {kind.meaning, Origin::kSource};
      if (!step.outputs.empty() || i < kind.results.size()) {
        wire.port.name = step.outputs.empty() ? kind.results[i] : step.outputs[i];
      } else if (results.size() > taken.size() && !is_further) {
        wire.port.name += fmt::format("_{}", i);
      }
      if (kind.reframes != Reframing::Kind::kNone) {
        const auto size = [](Value picture) {
          return sublist(picture.shape(), picture.rank() - 2);
        };
        wire.history.push_back({kind.reframes, size(origin.value), size(wire.value)});
      }
      const bool by_name =
          !step.outputs.empty() || !kind.results.empty() || wire.port.name != origin.port.name;
      made.push_back(add_wire(std::move(wire), by_name));
    }
    replace(taken, made);
  }

  /// Results go where the first value that they replace stood, or else last.
  void replace(const Wires& taken, const Wires& made) {
    focus_ = std::ranges::find_first_of(current_, taken) - current_.begin();
    std::erase_if(current_, [&](const Wire* wire) { return contains(taken, wire); });
    current_.insert(current_.begin() + focus_, made.begin(), made.end());
  }

  std::list<Wire> wires_;
  std::map<std::string, const Wire*> named_;
  Wires current_;
  int64_t focus_ = 0;  ///< Where in `current_` the last step's results begin.
  std::vector<Reframing> history_;
  Dims picture_;
  std::vector<std::pair<Port, Value>> masks_;
};

}  // namespace

void build(const Pipeline& pipeline, const std::vector<Port>& model_inputs, const ModelCall& call,
           ModelBuilder& whole) {
  Flow flow;
  for (const Port& port :
       pipeline.inputs.empty() ? inputs_before(pipeline.pre, model_inputs) : pipeline.inputs) {
    flow.add_input(port, whole.add_input(port));
  }
  flow.run("pre", pipeline.pre);
  flow.run_model(model_inputs, call);
  flow.run("post", pipeline.post);
  flow.add_outputs(pipeline.outputs, whole);
}

}  // namespace pippin::steps
