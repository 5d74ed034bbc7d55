#include "formats/coreml/network/read/read.h"

#include <charconv>

#include "base/lists.h"
#include "formats/coreml/container/versions.h"
#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/network/layers.h"
#include "formats/coreml/network/read/flow.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/sequence.h"

namespace pippin::coreml {
namespace {

using nn::kBlobType;
using nn::without_ones;
using wire::Message;
namespace field = nn::pb::neural_network_classifier;  // The other two forms have its first fields.

bool has_exact_ranks(const Message& network) {
  return network.integer(field::kArrayInputShapeMapping) != 0;
}

Value preprocessed(Value pixels, const Port& port, const Message& how) {
  Builder& b = pixels.builder();
  if (how.has(nn::pb::preprocessing::kMeanImage)) {
    const std::vector<float> mean =
        how.message(nn::pb::preprocessing::kMeanImage).floats(nn::pb::mean_image::kMeanImage);
    require(may_equal(pixels.size(), std::ssize(mean)),
            "a mean image of {} numbers does not suit {}", mean.size(), pixels.type());
    return pixels - reshape(b.constant(Tensor::vector(mean)), pixels.shape());
  }
  if (!how.has(nn::pb::preprocessing::kScaler)) return pixels;
  namespace f = nn::pb::image_scaler;
  const Message scaler = how.message(nn::pb::preprocessing::kScaler);
  std::vector<float> bias{scaler.float32(f::kRedBias), scaler.float32(f::kGreenBias),
                          scaler.float32(f::kBlueBias)};
  if (port.role == Port::Role::kBgrImage) std::swap(bias[0], bias[2]);
  if (port.role == Port::Role::kGrayImage) bias = {scaler.float32(f::kGrayBias)};
  const float scale = scaler.float32(f::kChannelScale);  // Zero is what an unset one reads as.
  return pixels * (scale != 0 ? scale : 1) + along(b.constant(Tensor::vector(bias)), 1, 4);
}

Value image_blob(const Message& network, const Port& port, Value image, bool is_first) {
  Value pixels = cast(image, kBlobType);
  for (const Message& how : network.messages(field::kPreprocessing)) {
    const std::string name = how.string(nn::pb::preprocessing::kFeatureName);
    if (name == port.name || (name.empty() && is_first)) pixels = preprocessed(pixels, port, how);
  }
  return with_rank(pixels, network.integer(field::kImageInputShapeMapping) != 0 ? 4 : 5);
}

/// Beyond this, floats skip integers, and what Core ML gives is not what the numbers mean.
Value if_integers_are_exact(Value x, const Port& port) {
  constexpr double kLargestExact = 1 << 24;
  if (port.type.dtype() != DType::kInt32) return x;
  const Value are_exact = less(reduce_max(abs(x), iota(0, x.rank())), kLargestExact);
  const Assume check{fmt::format(
      "'{}' has an integer of 16777216 or more, which a network's floats cannot hold exactly",
      port.name)};
  return x.builder().add(check, are_exact, x);
}

Value given_or_zeros(Value input) {
  if (input.type().kind() != Type::Kind::kOptional) return input;
  const Type& held = input.type().element();
  const auto zeros = [&] { return Values{full(input.builder(), held.shape(), 0, held.dtype())}; };
  return branch(
             optional_has(input), [&] { return Values{optional_get(input)}; }, zeros)
      .front();
}

Value array_blob(const Message& network, const Port& port, Value array) {
  const Value x = if_integers_are_exact(cast(array, kBlobType), port);
  if (has_exact_ranks(network) || x.rank() == 5) return x;
  require(x.rank() == 1 || x.rank() == 3, "the rank-5 mapping takes ranks 1 and 3, not {}",
          x.type());
  return unsqueeze(x, x.rank() == 1 ? Ints{0, 2, 3} : Ints{0});
}

bool may_match(const Dims& a, const Dims& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), may_equal);
}

Value as_output(Value blob, const Port& port, const nn::Context& context) {
  if (!blob.type().is_ranked()) return blob;
  const Value x = if_integers_are_exact(cast(blob, kBlobType), port);
  if (port.is_image()) {
    require(x.rank() >= 3 && may_equal(x.dim(-3), port.type.shape()[1]),
            "{} is not an image like {}", x.type(), port.type);
    return reshape(x, {1, x.dim(-3), x.dim(-2), x.dim(-1)});
  }
  // Under the rank-5 mapping a declared shape leaves out the sequence and the batch.
  const int64_t leading = context.exact_ranks ? 0 : x.rank() - 3;
  const Dims own = sublist(x.shape(), leading);
  const bool is_declared = port.type.is_static();
  const bool agrees =
      is_declared &&
      (context.exact_ranks ? may_match(own, port.type.shape())
                           : may_match(without_ones(own), without_ones(port.type.shape())));
  require(agrees || !is_declared || !context.strict, "it is {}, but is described as {}", x.type(),
          port.type);
  if (context.exact_ranks) return x;
  if (product(sublist(x.shape(), 0, leading)) != 1) return with_rank(x, 5);
  return agrees && is_static(own) ? reshape(x, port.type.shape()) : squeeze(x, iota(0, leading));
}

/// The blob from which a classifier takes its scores.
std::string scores_blob(const Message& network) {
  if (std::string name = network.string(field::kLabelProbabilityLayerName); !name.empty())
    return name;
  const std::vector<Message> layers = network.messages(field::kLayers);
  const std::vector<std::string> last =
      layers.empty() ? std::vector<std::string>() : layers.back().strings(nn::pb::layer::kOutput);
  return last.empty() ? "" : last.front();
}

/// The inputs of recurrent layers that hold their initial states. Nothing if there is no such
/// layer.
std::optional<std::vector<std::string>> recurrent_states(const Message& network) {
  std::optional<std::vector<std::string>> states;
  for (const Message& layer : network.messages(field::kLayers)) {
    for (const std::string_view type :
         {"simpleRecurrent", "gru", "uniDirectionalLSTM", "biDirectionalLSTM"}) {
      const std::vector<std::string> inputs = layer.strings(nn::pb::layer::kInput);
      if (!layer.has(nn::layer_type(type).field) || inputs.empty()) continue;
      states = chain(states.value_or(std::vector<std::string>()), sublist(inputs, 1));
    }
  }
  return states;
}

/// "8x1", where a size of 0 is free.
Dims parse_leading_sizes(const std::string& text, const std::string& input) {
  int64_t sequence = -1;
  int64_t batch = -1;
  const char* end = text.data() + text.size();
  const char* cross = std::from_chars(text.data(), end, sequence).ptr;
  if (cross != end) std::from_chars(cross + 1, end, batch);
  require(sequence >= 0 && batch >= 0, "the metadata gives '{}' the leading sizes '{}'", input,
          text);
  return {sequence > 0 ? sequence : Dim::symbol("sequence"),
          batch > 0 ? batch : Dim::symbol("batch")};
}

}  // namespace

bool is_recurrent_state(const Message& network, const std::string& input) {
  const auto states = recurrent_states(network);
  return states && contains(*states, input);
}

void add_leading_axes(const Message& network, Description& description) {
  if (has_exact_ranks(network)) return;
  const auto states = recurrent_states(network);
  for (Port& port : description.signature.inputs) {
    if (port.is_image() || !port.type.is_ranked() ||
        (port.type.rank() != 1 && port.type.rank() != 3))
      continue;
    Dims leading{states && !contains(*states, port.name) ? Dim::symbol("sequence") : 1, 1};
    if (auto recorded =
            description.metadata.custom.extract(std::string(nn::kLeadingSizesKey) + port.name)) {
      leading = parse_leading_sizes(recorded.mapped(), port.name);
    }
    if (all_equal(leading, 1)) continue;
    Dims shape = chain(leading, port.type.shape());
    shape.resize(5, 1);
    port.type = port.type.with_shape(shape);
    port.shapes.clear();
  }
}

Values read_network(const Message& network, const FileRef& file, const Description& description,
                    int spec, const Values& inputs, ModelBuilder& model, bool strict) {
  const auto notify = [&](const std::string& text) {
    model.model().notices.add({"layer_approximated", text});
  };
  const bool has_arrays =
      std::any_of(description.signature.inputs.begin(), description.signature.inputs.end(),
                  [](const Port& port) { return !port.is_image(); });
  const bool exact = has_exact_ranks(network) ||
                     (!has_arrays && network.integer(field::kImageInputShapeMapping) != 0);
  const nn::Context context{model.builder(), file, spec, exact, strict, notify};
  if (exact) context.need(kIos13, "the mapping of exact ranks");
  const Tensor labels = read_labels(network, field::kStringClassLabels, field::kInt64ClassLabels);
  const auto is_verdict = [&](const Port& port) {
    return labels && port.role >= Port::Role::kLabel;
  };
  std::vector<std::string> wanted;
  for (const Port& port : description.signature.outputs)
    wanted.push_back(is_verdict(port) ? scores_blob(network) : port.name);

  nn::LayerReader reader(context, model, network, wanted);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = description.signature.inputs[i];
    in_context(fmt::format("input '{}'", port.name), [&] {
      require(!strict || reader.is_read(port.name), "rule 7: no layer reads it");
      require(!contains(wanted, port.name), "rule 7: it is an output too");
      reader.define(port.name, port.is_image()
                                   ? image_blob(network, port, inputs[i], i == 0)
                                   : array_blob(network, port, given_or_zeros(inputs[i])));
    });
  }
  reader.read_layers();

  Values results;
  for (const Port& port : description.signature.outputs) {
    in_context(fmt::format("output '{}'", port.name), [&] {
      const Value blob = reader.find(wanted[results.size()]);
      require(blob, "no layer writes '{}'", wanted[results.size()]);
      if (!is_verdict(port)) return results.push_back(as_output(blob, port, context));
      model.model().signature.labels = labels;
      results.push_back(
          classify(cast(blob, kBlobType), labels)[port.role == Port::Role::kLabel ? 0 : 1]);
    });
  }
  return results;
}

}  // namespace pippin::coreml
