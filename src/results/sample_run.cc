#include "results/sample_run.h"

#include "base/lists.h"
#include "base/option.h"
#include "base/words.h"
#include "data/sounds.h"
#include "manifest/storage.h"
#include "meanings/inference.h"
#include "ops/shape.h"
#include "results/objects.h"
#include "runtime/evaluate.h"
#include "verification/inputs/samples.h"

namespace pippin::results {
namespace {

/// Null if the model has none, which the engine then tells.
const Port* input_for(const Array& array, const Model& interface) {
  for (const Port& port : interface.signature.inputs) {
    if (port.name == array.name || port.name_in_source() == array.name) return &port;
  }
  return nullptr;
}

Arrays stacked(const std::vector<Arrays>& windows) {
  Arrays all;
  for (size_t i = 0; i < windows.front().size(); ++i) {
    const Array& first = windows.front()[i];
    Tensors rows;
    for (const Arrays& window : windows) {
      const Tensor& tensor = window.at(i).tensor;
      if (tensor.shape() == first.tensor.shape())
        rows.push_back(tensor.reshaped(chain({1}, tensor.shape())));
    }
    if (rows.size() == windows.size()) {
      all.push_back({first.name, evaluate(Concat{0}, rows).front()});
      continue;
    }
    for (size_t window = 0; window < windows.size(); ++window)
      all.push_back({fmt::format("{}/{}", first.name, window), windows[window][i].tensor});
  }
  return all;
}

void note_recording(const Array& recording, const Port& port, const std::vector<Arrays>& runs,
                    SampleResult& result, Notices& notices) {
  result.sample_rate = port.info.sample_rate > 0 ? port.info.sample_rate : recording.sample_rate;
  result.frames = (recording.tensor.dim(1) * result.sample_rate - 1) / recording.sample_rate + 1;
  result.padded_frames = 0;
  for (const Arrays& run : runs)
    result.padded_frames += std::ranges::max(find_array(run, recording.name)->shape());
  if (port.info.sample_rate > 0) return;
  notices.add("sample_rate_unknown",
              "the rate that '{}' takes is not known, so it gets the file's {} Hz; {} sets one",
              port.name, recording.sample_rate,
              Option{"role", "sound:16000", port.name_in_source()});
}

const Port& sound_output(const SampleResult& result, const Model& interface) {
  std::vector<const Port*> known;
  std::vector<const Port*> possible;
  const Arrays& outputs = result.windows.empty() ? result.outputs : result.windows.front();
  for (const Port& port : interface.signature.outputs) {
    const Tensor* values = find_array(outputs, port.name);
    if (values == nullptr || values->size() == 0 || !is_number(values->dtype())) continue;
    if (port.means(Meaning::kSound)) known.push_back(&port);
    const bool is_like_input = values->size() * std::ssize(result.windows) == result.padded_frames;
    if (!result.windows.empty() && is_like_input) possible.push_back(&port);
  }
  const std::vector<const Port*>& chosen = known.empty() ? possible : known;
  require(chosen.size() == 1, "a .wav holds one sound, and the model gives {}; name it with {}",
          chosen.size(), Option{"role", "sound:RATE", "NAME"});
  return *chosen.front();
}

/// As [channels, frames].
Tensor as_channels(const Tensor& values) {
  constexpr int64_t kMostChannels = 8;
  Shape shape = without_ones(values.shape());
  while (shape.size() < 2) shape.insert(shape.begin(), 1);
  require(shape.size() == 2 && std::ranges::min(shape) <= kMostChannels,
          "an output of shape {} is no waveform", values.shape());
  const Tensor sound = values.cast(DType::kFloat32).reshaped(shape);
  return shape[0] <= shape[1] ? sound : evaluate(Transpose{{1, 0}}, {sound}).front();
}

}  // namespace

Model interface_of(const ModelFile& model, const std::string& function, const Roles& roles) {
  const Outline& outline = model.outline();
  const std::vector<Function> variants = outline.variants_of(function);
  const std::string name = variants.empty() ? function : variants.front().name;
  if (variants.empty()) return with_meanings(model, roles).read({.entry = name});

  Model interface = model.format().read_interface(model, name);
  load_manifest(interface);
  const Signature& ports = interface.signature;
  const bool lacks_labels =
      !ports.labels && std::ranges::count(ports.outputs, Port::Role::kScores, &Port::role) > 0;
  if (lacks_labels || !roles.empty()) return with_meanings(model, roles).read({.entry = name});
  return interface;
}

SampleResult run_sample(Arrays sample, const Model& interface, const Predict& predict,
                        Notices& notices) {
  const Signature& ports = interface.signature;
  name_pictures(sample, ports.inputs);
  const std::vector<Arrays> runs = cut_recordings(sample, ports.inputs);
  SampleResult result;
  std::optional<PictureFrame> frame;
  for (const Array& array : sample) {
    const Port* port = input_for(array, interface);
    if (port == nullptr) continue;
    if (array.sample_rate > 0) note_recording(array, *port, runs, result, notices);
    if (!array.is_picture || frame) continue;
    frame = in_context(fmt::format("input '{}'", array.name),
                       [&] { return frame_of(array.tensor, *port); });
    result.picture = array.tensor;
  }

  std::vector<Arrays> outputs;
  outputs.reserve(runs.size());
  for (const Arrays& run : runs) outputs.push_back(predict(run));
  if (result.sample_rate > 0) result.windows = outputs;
  if (outputs.size() == 1) {
    result.outputs = outputs.front();
    result.findings = findings_in(result.outputs, interface, frame);
    if (frame) move_to_file(result.outputs, ports, *frame);
  } else {
    result.outputs = stacked(outputs);
    result.findings.labels = best_labels(result.outputs, ports, std::ssize(outputs));
    for (const Arrays& window : outputs) {
      if (const std::optional<std::string> text = findings_in(window, interface, {}).text)
        result.findings.text = result.findings.text.value_or("") + *text;
    }
  }
  // Silence before and after speech is spelled as spaces.
  if (result.findings.text && interface.manifest.task == "transcribe")
    result.findings.text = trimmed(*result.findings.text);
  return result;
}

void save_sound(const std::string& path, const SampleResult& result, const Model& interface) {
  const Port& port = sound_output(result, interface);
  Tensors pieces;
  for (const Arrays& run :
       result.windows.empty() ? std::vector<Arrays>{result.outputs} : result.windows)
    pieces.push_back(as_channels(*find_array(run, port.name)));
  const Tensor whole = evaluate(Concat{1}, pieces).front();
  const bool keeps_pace = whole.dim(1) == result.padded_frames;
  const int64_t rate =
      port.info.sample_rate == 0 && keeps_pace ? result.sample_rate : port.info.sample_rate;
  require(rate > 0, "the rate of '{}' is not known; give it with {}", port.name,
          Option{"role", "sound:RATE", port.name_in_source()});

  // A model that gives as many frames as it takes keeps their scale.
  const auto input = std::ranges::find_if(interface.signature.inputs, [](const Port& taken) {
    return taken.means(Meaning::kSound) || taken.info.range_origin == Origin::kUser;
  });
  const bool keeps_scale =
      keeps_pace && is_float(port.type.dtype()) && input != interface.signature.inputs.end();
  const auto scale = static_cast<float>(full_scale_of(keeps_scale ? *input : port));
  const int64_t frames = keeps_pace ? result.frames : whole.dim(1);
  Tensor sound(DType::kFloat32, {whole.dim(0), frames});
  for (int64_t i = 0; i < sound.size(); ++i)
    sound.mutable_data<float>()[i] =
        whole.data<float>()[i / frames * whole.dim(1) + i % frames] / scale;
  save_wav(path, sound, rate);
}

}  // namespace pippin::results
