#include "compression/texts/own_texts.h"

#include <mutex>
#include <numeric>

#include "base/lists.h"
#include "base/parallel.h"
#include "compression/compress.h"
#include "compression/texts/lockstep.h"
#include "compression/texts/openings.h"
#include "decoders/caches.h"
#include "decoders/decoder.h"
#include "ir/inline.h"
#include "ir/ports.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "passes/optimise.h"
#include "passes/weights.h"
#include "runtime/evaluate.h"
#include "runtime/executor.h"
#include "verification/inputs/signals.h"

namespace pippin {
namespace {

/// So many texts are written in lockstep.
constexpr int64_t kTextsAtOnce = 16;
constexpr int64_t kKeptBackTexts = 8;
/// In multiply-adds. Within it a model writes the most tokens, and beyond it the fewest.
constexpr double kWorkOfWriting = 3e12;
constexpr double kFewestTokens = 8192;
constexpr double kMostTokens = 12288;
/// More tokens for each input of the widest layer would tell nothing new.
constexpr double kTokensPerInput = 16;

bool takes_only_tokens(const Model& model) {
  const std::vector<Port> inputs = without_state(model.signature.inputs);
  const auto is_counter = [](const Port& port) {
    return port.means(Meaning::kPastLength) || port.means(Meaning::kNewLength);
  };
  return inputs.front().means(Meaning::kTokens) &&
         std::ranges::all_of(sublist(inputs, 1), is_counter);
}

int64_t group_count(const Graph& graph, int64_t length) {
  double work = 1;
  double widest = 0;
  for_each_node(graph, [&](const Node& node) {
    work += multiply_adds(node);
    if (const Constant* weights = large_weights(node))
      widest = std::max(widest, static_cast<double>(weights->shape()[1]));
  });
  const double tokens = std::min(std::clamp(kWorkOfWriting / work, kFewestTokens, kMostTokens),
                                 kTokensPerInput * widest);
  // An even number keeps two cores busy to the end.
  const double pairs = tokens / static_cast<double>(2 * kTextsAtOnce * length);
  return 2 * std::max<int64_t>(std::llround(pairs), 1);
}

/// Its results are the probabilities of the next token, and then the state.
Graph sampling_graph(const Model& model, size_t logits) {
  Builder b(folder());
  Values inputs;
  for (const Value old : model.graph.parameters()) inputs.push_back(b.parameter(old.type()));
  const Values results = inline_graph(b, model.graph, inputs);
  const int64_t plain = std::ssize(without_state(model.signature.outputs));
  const Value next = softmax(cast(results[logits], DType::kFloat32), -1);
  Graph graph = b.finish(chain({next}, sublist(results, plain)));
  tidy(graph);
  return graph;
}

int64_t draw_token(const Tensor& probabilities, Noise& noise) {
  const std::span all(probabilities.data<float>(), probabilities.size());
  double rest = (noise.next() + 1.0) / 2 * std::accumulate(all.begin(), all.end(), 0.0);
  refuse_unless(std::isfinite(rest), "its logits are not finite");
  int64_t token = 0;
  while (token + 1 < std::ssize(all) && rest >= all[token]) rest -= all[token++];
  return token;
}

class Writer {
 public:
  Writer(const Model& model, size_t logits)
      : ports_(model.signature.inputs),
        executor_(in_lockstep(sampling_graph(model, logits), kTextsAtOnce)) {
    executor_.keep_weights();
  }

  /// Makes each of the texts `length` long, and calls `tick` after each position.
  void finish(std::span<Ints> texts, int64_t length, Noise noise,
              const std::function<void()>& tick) const {
    Data results;
    for (int64_t past = 0; past + 1 < length; ++past) {
      results = executor_.run(inputs_at(past, texts, std::move(results)));
      for (size_t i = 0; i < texts.size(); ++i) {
        if (std::ssize(texts[i]) == past + 1)
          texts[i].push_back(draw_token(results[i * results.size() / texts.size()].tensor, noise));
      }
      tick();
    }
    for (Ints& text : texts) text.resize(length);
  }

 private:
  /// The state is moved out of the last results, so that it is updated in place.
  Data inputs_at(int64_t past, std::span<const Ints> texts, Data results) const {
    Data inputs;
    size_t result = 0;
    for (const Ints& text : texts) {
      ++result;
      for (const Port& port : ports_) {
        const Shape shape = to_ints(port.type.shape());
        if (port.is_state()) {
          inputs.push_back(past > 0 ? std::move(results[result++])
                                    : Tensor::zeros(port.type.dtype(), shape));
          continue;
        }
        const int64_t number = port.means(Meaning::kPastLength)  ? past
                               : port.means(Meaning::kNewLength) ? 1
                                                                 : text[past];
        inputs.emplace_back(Tensor::of(shape, Ints{number}).cast(port.type.dtype()));
      }
    }
    return inputs;
  }

  std::vector<Port> ports_;
  Executor executor_;
};

std::vector<Ints> starts_for(const ModelFile& source, int64_t count, int64_t words,
                             Notices& notices) {
  std::vector<Ints> starts(count);
  try {
    Tokenizer tokenizer(source);
    starts = openings(tokenizer, count);
  } catch (const Error& error) {
    notices.add("texts_without_openings",
                "the model's own samples start from random tokens, and so cover fewer kinds of "
                "text: {}",
                error.what());
  }
  Noise noise(/*seed=*/0);
  for (Ints& start : starts) {
    std::erase_if(start, [&](int64_t token) { return token >= words; });
    if (start.empty()) start.push_back(noise.below(words));
  }
  return starts;
}

using GroupCount = std::function<int64_t(const Graph& graph)>;

/// Each is one sample.
std::vector<Arrays> write_texts(const ModelFile& source, const Selection& selection, int64_t length,
                                const GroupCount& count_groups, const Progress& progress,
                                Notices& notices) {
  const std::optional<Decoder> decoder = Decoder::open(source, selection, length);
  if (!decoder) return {};
  Module module(std::move(decoder->chunks({1}).front().model));
  Model& model = module.main();
  const std::vector<Port>& outputs = model.signature.outputs;
  const auto logits = std::ranges::find_if(
      outputs, [](const Port& port) { return port.means(Meaning::kNextToken); });
  if (logits == outputs.end() || !takes_only_tokens(model)) return {};

  optimise(model.graph);
  const int64_t groups = count_groups(model.graph);
  // Bytes write much the same texts, and fit in memory.
  compress(module, {.form = weight_form_named("int8")}, {});
  const Writer writer(model, logits - outputs.begin());
  std::vector<Ints> texts =
      starts_for(source, groups * kTextsAtOnce, logits->type.shape().back().value(), notices);

  std::mutex counting;
  double steps = 0;
  const auto tick = [&] {
    const std::scoped_lock lock(counting);
    if (progress) progress("writing samples", ++steps / static_cast<double>(groups * length));
  };
  parallel_for(groups, /*cost=*/int64_t{1} << 30, [&](int64_t first, int64_t last) {
    for (int64_t group = first; group < last; ++group)
      writer.finish(std::span(texts).subspan(group * kTextsAtOnce, kTextsAtOnce), length,
                    Noise(group), tick);
  });

  std::vector<Arrays> samples;
  samples.reserve(texts.size());
  for (const Ints& text : texts)
    samples.push_back({{model.signature.inputs.front().name, Tensor::of({1, length}, text)}});
  return samples;
}

}  // namespace

OwnTexts write_own_texts(const ModelFile& source, const Selection& selection, int64_t length,
                         const Progress& progress, Notices& notices) {
  const auto groups = [length](const Graph& graph) { return group_count(graph, length); };
  const std::vector<Arrays> texts =
      write_texts(source, selection, length, groups, progress, notices);
  const int64_t fitted = std::max<int64_t>(std::ssize(texts) - kKeptBackTexts, 0);
  return {.fitted = sublist(texts, 0, fitted), .kept_back = sublist(texts, fitted)};
}

Ints write_long_text(const ModelFile& source, const Selection& selection,
                     const Progress& progress) {
  constexpr int64_t kPassage = 64;
  const auto one_group = [](const Graph& /*graph*/) { return 1; };
  Notices unheard;
  Ints text;
  for (const Arrays& passage :
       write_texts(source, selection, kPassage, one_group, progress, unheard))
    text = chain(std::move(text), passage.front().tensor.to_ints());
  return text;
}

}  // namespace pippin
