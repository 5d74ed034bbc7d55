#include "verification/inputs/samples.h"

#include "base/lists.h"
#include "base/option.h"
#include "data/feeds.h"
#include "data/sample_store.h"
#include "data/sounds.h"
#include "decoders/chunking.h"
#include "decoders/growing.h"
#include "ir/ports.h"

namespace pippin {
namespace {

constexpr size_t kSamplesPerKeptBack = 6;
constexpr int64_t kLongestFreeStep = 64;

/// How many examples the arrays hold, for inputs that each take one. Otherwise 1.
int64_t example_count(const Arrays& sample, const std::vector<Port>& inputs) {
  const int64_t count =
      sample.empty() || sample[0].tensor.rank() == 0 ? 1 : sample[0].tensor.dim(0);
  for (const Array& array : sample) {
    const auto takes_one = [&](const Port& port) {
      return (port.name == array.name || port.source_name == array.name) && port.type.is_ranked() &&
             port.type.rank() == array.tensor.rank() && port.type.rank() > 1 &&
             port.type.shape()[0] == 1;
    };
    if (array.is_picture || std::ranges::none_of(inputs, takes_one) || array.tensor.dim(0) != count)
      return 1;
  }
  return std::max<int64_t>(count, 1);
}

Tensor example(const Tensor& batch, int64_t index) {
  const Shape shape = chain({1}, sublist(batch.shape(), 1));
  if (batch.dtype() == DType::kString) {
    const int64_t size = element_count(shape);
    return Tensor::from_strings(shape,
                                sublist(batch.to_strings(), index * size, (index + 1) * size));
  }
  const size_t bytes = batch.bytes().size() / batch.dim(0);
  return Tensor::from_bytes(batch.dtype(), shape, batch.bytes().subspan(index * bytes, bytes));
}

/// They are spread evenly, since a folder is often sorted by class. Those of a stream come last.
bool is_kept_back(size_t index, size_t count, bool is_stream) {
  if (is_stream || count < kSamplesPerKeptBack)
    return count > 1 && index + std::max<size_t>(count / kSamplesPerKeptBack, 1) >= count;
  return (index + 1) % kSamplesPerKeptBack == 0;
}

std::vector<Arrays> rows_of(Arrays sample, const std::vector<Port>& inputs) {
  name_pictures(sample, inputs);
  require_all_used(inputs, sample);
  const bool has_sound = std::ranges::any_of(sample, &Array::sample_rate);
  const int64_t count = has_sound ? 1 : example_count(sample, inputs);
  std::vector<Arrays> examples =
      has_sound ? cut_recordings(sample, inputs) : std::vector(count, sample);
  for (int64_t index = 0; count > 1 && index < count; ++index) {
    for (Array& array : examples[index]) array.tensor = example(array.tensor, index);
  }
  const Feeds feeds(examples.front(), /*loose_rank=*/true);
  for (const Port& port : inputs) feeds.of(port);
  return examples;
}

std::vector<Arrays> steps_of(const Arrays& text, const std::vector<Port>& inputs,
                             const Chunking& chunking, int64_t singles) {
  const int64_t length = chunking.length_of(text, inputs);
  const int64_t chunk = chunking.chunk_of(inputs);
  rows_of(chunking.step(text, inputs, 0, 1, chunk), inputs);
  std::vector<Arrays> steps;
  for (int64_t first = 0; first < length;) {
    const int64_t count = std::clamp<int64_t>(length - singles - first, 1, chunk);
    steps.push_back(chunking.step(text, inputs, first, count, count));
    first += count;
  }
  return steps;
}

/// A decoder that takes any number of tokens still gets a text in steps, which test its state.
std::vector<Arrays> free_steps_of(const Arrays& text, std::vector<Port> inputs, int64_t capacity,
                                  int64_t singles) {
  Type& tokens = inputs.front().type;
  tokens = tokens.with_shape({1, std::min(capacity, kLongestFreeStep)});
  return steps_of(text, inputs, {.axis = 1, .capacity = capacity}, singles);
}

std::vector<Port> inputs_suiting(const Array& array, const std::vector<Port>& inputs) {
  std::vector<Port> suited = without_state(inputs);
  if (suited.size() == 1) return suited;
  std::erase_if(suited, [&](const Port& port) {
    if (array.sample_rate > 0) return !port.means(Meaning::kSound);
    return !port.is_image() && !port.means(Meaning::kImage);
  });
  return suited;
}

}  // namespace

bool has_input_for(const Arrays& sample, const std::vector<Port>& inputs) {
  return std::ranges::all_of(sample, [&](const Array& array) {
    return !array.name.empty() || inputs_suiting(array, inputs).size() == 1;
  });
}

void name_pictures(Arrays& sample, const std::vector<Port>& inputs) {
  for (Array& array : sample) {
    if (!array.name.empty()) continue;
    const std::vector<Port> suited = inputs_suiting(array, inputs);
    require(suited.size() == 1 || array.sample_rate == 0,
            "it is not known which input takes the sound; name it with {}",
            Option{"input", "FILE", "NAME"});
    require(suited.size() == 1, "a folder of pictures suits a model with one image input");
    array.name = suited.front().name_in_source();
  }
}

std::vector<Example> examples_for(const std::vector<Arrays>& samples, size_t index,
                                  const std::vector<Port>& inputs, const Manifest& manifest,
                                  int64_t singles) {
  const std::optional<Chunking> chunking = Chunking::of(inputs, manifest);
  const bool is_text = chunking || has_growing_caches(manifest);
  const Arrays& sample = samples[index];
  const std::vector<Arrays> runs =
      chunking  ? steps_of(sample, inputs, *chunking, singles)
      : is_text ? free_steps_of(sample, inputs, manifest.decoding.value().capacity, singles)
                : rows_of(sample, inputs);
  for (const Array& array : sample) release(array.tensor);
  const bool is_stream = !is_text && std::ranges::any_of(inputs, &Port::is_state);
  std::vector<Example> examples;
  for (const Arrays& run : runs) {
    const bool is_kept = samples.size() > 1
                             ? is_kept_back(index, samples.size(), is_stream)
                             : is_kept_back(examples.size(), runs.size(), is_stream || is_text);
    examples.push_back({run, is_kept});
  }
  return examples;
}

std::string misfit_of(const Arrays& sample, const std::vector<Port>& inputs,
                      const Manifest& manifest) {
  try {
    examples_for({sample}, 0, inputs, manifest);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace pippin
