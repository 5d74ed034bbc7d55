#include "edits/carry.h"

#include <algorithm>

#include "base/option.h"
#include "ir/ports.h"

namespace pippin {
namespace {

/// State is held in fp16.
bool suits_state(const Port& port) {
  return port.type.is_static() &&
         (is_float(port.type.dtype()) || bit_width(port.type.dtype()) <= 8);
}

void carry(Model& model, const std::string& input_name, const std::string& output_name) {
  const auto& [inputs, outputs, labels] = model.signature;
  const size_t input = index_of(inputs, input_name);
  const size_t output = index_of(outputs, output_name);
  require(input < inputs.size(), "the model has no such input");
  if (inputs[input].is_state() && output < outputs.size() && outputs[output].is_state()) return;
  require(output < outputs.size() && !outputs[output].is_state(),
          "the model has no such output left");
  const Type& type = inputs[input].type;
  const Type& next = outputs[output].type;
  require(type.dtype() == next.dtype() && std::ranges::equal(type.shape(), next.shape(), may_equal),
          "the input is {}, but the output {}", type, next);
  refuse_unless(is_float(type.dtype()) || bit_width(type.dtype()) <= 8,
                "state is fp16, which cannot hold {}", type.dtype());
  make_state(model, input, output);
}

}  // namespace

ModelFile with_carried_state(const ModelFile& source, const Carried& pairs) {
  if (pairs.empty()) return source;
  return source.read_through([source, pairs](ReadOptions options) {
    options.configure = [&pairs, configure = options.configure](Port port) {
      if (pairs.contains(port.name)) port.role = Port::Role::kState;
      return configure ? configure(port) : InputSetting{port.type};
    };
    Model model = source.read(options);
    for (const auto& pair : pairs)
      in_context(to_string(Option{"carry", pair.second, pair.first}),
                 [&] { carry(model, pair.first, pair.second); });
    return model;
  });
}

void pass_state_unless_kept(Model& model, bool output_keeps_state) {
  auto& [inputs, outputs, labels] = model.signature;
  const std::vector<Port> states = sublist(inputs, std::ssize(without_state(inputs)));
  if (states.empty() || (output_keeps_state && std::ranges::all_of(states, suits_state))) return;
  for (size_t i = 0; i < states.size(); ++i) {
    Port& input = inputs[inputs.size() - states.size() + i];
    Port& output = outputs[outputs.size() - states.size() + i];
    input.role = output.role = Port::Role::kArray;
    model.notices.add(
        "state_passed",
        "this output cannot keep '{}' as state: give it zeros at first, and then the last '{}'",
        input.name, output.name);
  }
}

}  // namespace pippin
