#include "decoders/generation/transcription.h"

#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "base/option.h"
#include "decoders/generation/conversation.h"

namespace pippin {
namespace {

constexpr int64_t kWhispersRate = 16000;
/// A cut is sought in this share of a window, at its end, in so many stretches.
constexpr size_t kWindowsPerSearch = 4;
constexpr size_t kStretchesPerSearch = 32;

/// How many samples go into the next window.
size_t length_to_pause(std::span<const float> samples, size_t window) {
  const size_t stretch = window / kWindowsPerSearch / kStretchesPerSearch;
  if (samples.size() <= window || stretch == 0) return std::min(samples.size(), window);
  size_t quietest = window;
  double least = INFINITY;
  for (size_t count = 1; count <= kStretchesPerSearch; ++count) {
    const std::span<const float> part = samples.subspan(window - count * stretch, stretch);
    const double energy = std::inner_product(part.begin(), part.end(), part.begin(), 0.0);
    if (energy >= least) continue;
    least = energy;
    quietest = window - count * stretch + stretch / 2;
  }
  return quietest;
}

}  // namespace

Transcriber::Transcriber(LoadedModel& model) : model_(model), tokenizer_(model.file()) {
  const Outline& outline = model.outline();
  if (!outline.functions.empty() && !outline.functions.front().inputs.empty())
    sound_ = outline.functions.front().inputs.front();
  require(sound_.means(Meaning::kSound) && sound_.type.is_static(),
          "this takes a model that was converted with {}", Option{"task", "transcribe"});
  if (sound_.info.sample_rate == 0) sound_.info.sample_rate = kWhispersRate;
  config_ = GenerationConfig::of(model.file());
}

Ints Transcriber::tokens_of(std::span<const float> samples, Ints& language, Notices& notices) {
  Tensor window = Tensor::zeros(DType::kFloat32, to_ints(sound_.type.shape()));
  std::ranges::copy(samples, window.mutable_data<float>());
  Conversation conversation(model_, {{sound_.name, window}});
  if (language.empty()) language = config_.language_of(conversation);
  Ints said = conversation.generate({config_.prompt_in(language)});
  if (conversation.ending() == Ending::kStopToken) {
    said.pop_back();
  } else {
    notices.add("capacity_reached", "the state is full, so the transcript may lack some words");
  }
  return said;
}

std::string Transcriber::transcribe(std::span<const float> samples, Notices& notices,
                                    const std::function<void(const std::string&)>& hear) {
  const auto window = static_cast<size_t>(product(sound_.type.shape()).value());
  std::string whole;
  Ints language;
  while (!samples.empty()) {
    const std::span<const float> part = samples.first(length_to_pause(samples, window));
    samples = samples.subspan(part.size());
    if (all_equal(part, 0.0F)) continue;  // The model would make words up.
    std::string text = tokenizer_.decode(tokens_of(part, language, notices));
    if (whole.empty()) text.erase(0, text.find_first_not_of(' '));
    hear(text);
    whole += text;
  }
  return whole;
}

}  // namespace pippin
