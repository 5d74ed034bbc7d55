#include "formats/coreai/read/language.h"

#include <charconv>

#include "formats/coreai/bundle.h"
#include "ir/inline.h"
#include "ir/ports.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::coreai {
namespace {

int64_t take_capacity(Metadata& metadata) {
  const std::string text = metadata.custom.extract(kCapacityKey).mapped();
  int64_t capacity = 0;
  std::from_chars(text.data(), text.data() + text.size(), capacity);
  require(capacity > 0 && capacity < Dim::kUnbounded, "its capacity is '{}'", text);
  return capacity;
}

/// [1, past + count]: the numbers from 0 on.
Value positions_so_far(Builder& b, Value past_length, const Dim& count) {
  const Value past = reshape(past_length, {});
  const Value total = past + size_value(b, count, DType::kInt32);
  const Value zero = b.scalar(0, DType::kInt32);
  const Value one = b.scalar(1, DType::kInt32);
  return unsqueeze(b.add(Range{}, zero, total, one), {0});
}

}  // namespace

Model as_plain_decoder(Model stored, const ReadOptions& options) {
  const int64_t capacity = take_capacity(stored.metadata);
  const std::vector<Port>& inputs = stored.signature.inputs;
  require(without_state(inputs).size() == 2 && inputs[0].type.rank() == 2,
          "a language model takes tokens and positions");

  ModelBuilder builder(options);
  Model& model = builder.model();
  model.format = stored.format;
  model.metadata = stored.metadata;
  model.op_counts = stored.op_counts;
  model.notices.add("positions_made",
                    "the file takes '{}', which Pippin makes from the input 'past_length'",
                    inputs[1].name);

  const Value tokens = builder.add_input(inputs[0]);
  const Value past = builder.add_input(
      {.name = "past_length", .type = {DType::kInt32, {1}}, .source_name = "past_length"});
  Values arguments{tokens, Value()};
  for (size_t i = arguments.size(); i < inputs.size(); ++i) {
    Port state = inputs[i];
    Dims shape = state.type.shape();
    std::ranges::replace_if(shape, std::not_fn(std::mem_fn(&Dim::is_static)), Dim(capacity));
    state.type = state.type.with_shape(shape);
    arguments.push_back(builder.add_input(state));
  }
  arguments[1] = positions_so_far(builder.builder(), past, tokens.dim(1));

  const Values results = inline_graph(builder.builder(), stored.graph, arguments);
  for (size_t i = 0; i < results.size(); ++i) {
    const Port& port = stored.signature.outputs[i];
    if (!port.is_state()) builder.name(results[i], port.name);
    builder.add_output(port, results[i]);
  }
  return builder.finish();
}

}  // namespace pippin::coreai
