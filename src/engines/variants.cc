#include "engines/variants.h"

#include <algorithm>

#include "data/feeds.h"
#include "decoders/chunking.h"
#include "ir/ports.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

class VariantEngine : public Engine {
 public:
  VariantEngine(std::vector<Function> variants, const Manifest& manifest, EngineOpener open,
                const Function* for_prompts)
      : variants_(std::move(variants)),
        chunking_(Chunking::of(variants_.front().inputs, manifest)),
        open_(std::move(open)),
        description_(engine_for(variants_.front()).description()) {
    const auto is_like_first = [&](const Function& other) {
      return Chunking::of(other.inputs, manifest).has_value() == chunking_.has_value();
    };
    require(std::ranges::all_of(variants_, is_like_first),
            "the functions made from '{}' differ in kind", variants_.front().source);
    if (for_prompts != nullptr) {
      for_prompts_ = *for_prompts;
      std::erase_if(variants_, [&](const Function& other) {
        return other.name != for_prompts->name && chunk_of(other) == chunk_of(*for_prompts);
      });
    }
    if (chunking_)
      std::ranges::sort(variants_, {}, [&](const Function& variant) { return chunk_of(variant); });
  }

  std::string description() const override { return description_; }

  bool keeps_own_state() const override {
    return std::ranges::any_of(engines_, [](const auto& entry) {
      return entry.second && entry.second->keeps_own_state();
    });
  }

  Arrays predict(const Arrays& inputs) override {
    if (chunking_ && for_prompts_) return predict_last(*chunking_, *for_prompts_, inputs);
    return chunking_ ? predict_text(*chunking_, inputs)
                     : engine_for(fitting(inputs)).predict(inputs);
  }

 private:
  Engine& engine_for(const Function& variant) {
    std::unique_ptr<Engine>& engine = engines_[variant.name];
    if (!engine) engine = open_(variant.name);
    return *engine;
  }

  int64_t chunk_of(const Function& variant) const {
    return chunking_.value().chunk_of(variant.inputs);
  }

  const Function& fitting(const Arrays& inputs) const {
    const Feeds feeds(inputs, /*loose_rank=*/true);
    std::vector<std::string> reasons;
    for (const Function& variant : variants_) {
      try {
        for (const Port& port : without_state(variant.inputs)) feeds.of(port);
        return variant;
      } catch (const Error& error) {
        reasons.push_back(fmt::format("\n  {}: {}", variant.name, error.what()));
      }
    }
    fail("no function takes these inputs:{}", join(reasons, ""));
  }

  /// The shortest chunk that holds all that is left, or else the longest. It must fit in `space`.
  const Function& next_chunk(int64_t left, int64_t space) const {
    const Function* chosen = nullptr;
    for (const Function& variant : variants_) {
      if (chunk_of(variant) <= space && (chosen == nullptr || chunk_of(*chosen) < left))
        chosen = &variant;
    }
    require(chosen != nullptr,
            "the state has space for {} more positions, which is less than a chunk", space);
    return *chosen;
  }

  Arrays predict_text(const Chunking& chunking, const Arrays& text) {
    const int64_t length = chunking.length_of(text, variants_.front().inputs);
    Arrays outputs;
    std::vector<Tensors> parts;
    for (int64_t first = 0; first < length;) {
      const Function& variant =
          next_chunk(length - first,
                     chunking.capacity - past_length_in(text, variants_.front().inputs) - first);
      const int64_t chunk = chunk_of(variant);
      const int64_t count = std::min(chunk, length - first);
      require(chunk == length || chunking.is_causal,
              "a position sees the later ones of its chunk, so give exactly one chunk a call");
      outputs =
          engine_for(variant).predict(chunking.step(text, variant.inputs, first, count, chunk));
      if (chunk == length) return outputs;
      parts.resize(outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) {
        const Tensor& output = outputs[i].tensor;
        require(output.rank() > chunking.axis && output.dim(chunking.axis) == chunk,
                "the output '{}' has no entry for each position, so give exactly one chunk a call",
                outputs[i].name);
        parts[i].push_back(chunking.trimmed(output, count));
      }
      first += count;
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i].tensor = evaluate(Concat{chunking.axis}, parts[i]).front();
    return outputs;
  }

  /// The logits of the text's last position before any padding.
  Arrays predict_last(const Chunking& chunking, const Function& for_prompts, Arrays text) {
    int64_t length = chunking.length_of(text, for_prompts.inputs);
    for (const Port& port : for_prompts.inputs) {
      const Tensor* given = port.means(Meaning::kNewLength) ? array_for(port, text) : nullptr;
      if (given == nullptr) continue;
      require(given->size() == 1 && given->item() >= 1, "'{}' is one number, from 1 on", port.name);
      length = static_cast<int64_t>(std::min(given->item(), static_cast<double>(length)));
      text.erase(std::ranges::find(text, given, [](const Array& array) { return &array.tensor; }));
    }
    const int64_t space = chunking.capacity - past_length_in(text, for_prompts.inputs);
    const std::string& name = for_prompts.outputs.front().name;
    Tensor logits;
    for (int64_t first = 0; first < length;) {
      const Function& variant = next_chunk(length - first, space - first);
      const int64_t count = std::min(chunk_of(variant), length - first);
      const Arrays step = chunking.step(text, variant.inputs, first, count, chunk_of(variant));
      const Arrays outputs = engine_for(variant).predict(step);
      logits = chunking.last_of(*find_array(outputs, name), count);
      first += count;
    }
    return {{name, logits}};
  }

  std::vector<Function> variants_;
  std::optional<Chunking> chunking_;
  EngineOpener open_;
  std::map<std::string, std::unique_ptr<Engine>> engines_;
  std::string description_;
  std::optional<Function> for_prompts_;  ///< Set if only the last logits are to be given.
};

}  // namespace

std::unique_ptr<Engine> among_variants(std::vector<Function> variants, const Manifest& manifest,
                                       EngineOpener open, const Function* for_prompts) {
  return std::make_unique<VariantEngine>(std::move(variants), manifest, std::move(open),
                                         for_prompts);
}

}  // namespace pippin
