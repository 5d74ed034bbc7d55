#include "data/sounds.h"

#include <cmath>

#include "base/limits.h"
#include "base/lists.h"
#include "base/output.h"
#include "base/words.h"
#include "data/resampling.h"
#include "data/sndfile.h"

namespace pippin {
namespace {

using SoundFile = std::unique_ptr<Sndfile::File, int (*)(Sndfile::File*)>;

constexpr Limit kSoundLimit{1 << 29, "samples of sound"};
constexpr int64_t kMostChannels = 8;
constexpr int64_t kMostUpsampling = 100;

/// Where a port has its time and its channels.
struct SoundLayout {
  int64_t time_axis;
  int64_t channels = 1;
  bool is_interleaved = false;
};

SoundLayout layout_of(const Port& port) {
  const Type& type = port.type;
  require(type.is_ranked() && type.rank() > 0 && is_number(type.dtype()) && !port.is_image(),
          "it is {}, which holds no sound", type);
  const Dims& shape = type.shape();
  const auto is_long = [](const Dim& size) { return size.highest() > kMostChannels; };
  const bool has_batch = std::ranges::any_of(sublist(shape, 1), is_long);
  SoundLayout layout{has_batch ? 1 : 0};
  for (int64_t axis = layout.time_axis + 1; axis < type.rank(); ++axis) {
    if (shape[axis].highest() >= shape[layout.time_axis].highest()) layout.time_axis = axis;
  }
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    if (axis == layout.time_axis || may_equal(shape[axis], 1)) continue;
    require(layout.channels == 1 && shape[axis].highest() <= kMostChannels,
            "it is {}, and a waveform has one long axis and at most {} channels", type,
            kMostChannels);
    layout.channels = shape[axis].lowest();
    layout.is_interleaved = axis > layout.time_axis;
  }
  return layout;
}

/// The shortest that holds the rest of a recording, or else the longest.
int64_t window_length(const Port& port, int64_t axis, int64_t rest) {
  const Dim& size = port.type.shape()[axis];
  if (port.shapes.empty())
    return std::clamp(rest, std::max<int64_t>(size.lowest(), 1),
                      std::max<int64_t>(size.highest(), 1));
  Ints lengths;
  for (const Shape& shape : port.shapes) lengths.push_back(shape[axis]);
  std::ranges::sort(lengths);
  const auto enough = std::ranges::lower_bound(lengths, rest);
  return enough != lengths.end() ? *enough : lengths.back();
}

}  // namespace

bool is_sound_file(const std::string& path) {
  constexpr std::array kExtensions{".aif", ".aiff", ".caf",  ".flac",
                                   ".mp3", ".ogg",  ".opus", ".wav"};
  return contains(kExtensions, extension_of(path));
}

Array load_sound(const std::string& path) {
  constexpr int64_t kBlock = 1 << 14;
  MappedFile::open(path);  // Its message for a missing file is the usual one.
  Sndfile::Info info{};
  const SoundFile file(sndfile().open(path.c_str(), Sndfile::kRead, &info), sndfile().close);
  require(file, "{}: the sound cannot be read: {}", path, sndfile().strerror(nullptr));
  std::vector<float> mixed;
  std::vector<float> block(kBlock * info.channels);
  while (const int64_t count = sndfile().readf_float(file.get(), block.data(), kBlock)) {
    mixed.insert(mixed.end(), block.begin(), block.begin() + count * info.channels);
    kSoundLimit.enforce(std::ssize(mixed));
  }
  require(!mixed.empty(), "{} holds no sound", path);
  const int64_t frames = std::ssize(mixed) / info.channels;
  Tensor sound(DType::kFloat32, {info.channels, frames});
  for (int64_t i = 0; i < sound.size(); ++i)
    sound.mutable_data<float>()[i % info.channels * frames + i / info.channels] = mixed[i];
  return {.name = "", .tensor = sound, .sample_rate = info.rate};
}

Tensor sound_as(const Array& recording, int64_t channels, int64_t rate) {
  const int64_t own = recording.tensor.dim(0);
  const int64_t frames = recording.tensor.dim(1);
  require(channels == own || channels == 1 || own == 1,
          "it takes {} channels, and the recording has {}", channels, own);
  require(rate <= kMostUpsampling * recording.sample_rate,
          "the recording's {} Hz are less than a hundredth of the {} Hz that it takes",
          recording.sample_rate, rate);
  kSoundLimit.enforce(frames * rate / recording.sample_rate * channels);
  const float* samples = recording.tensor.data<float>();
  std::vector<float> all;
  for (int64_t channel = 0; channel < channels; ++channel) {
    std::vector<float> signal(frames);
    const Ints sources = channels == own ? Ints{channel} : iota(0, own);
    for (const int64_t source : sources) {
      for (int64_t i = 0; i < frames; ++i)
        signal[i] += samples[source * frames + i] / static_cast<float>(sources.size());
    }
    all = chain(std::move(all), resampled(signal, recording.sample_rate, rate));
  }
  return Tensor::of({channels, std::ssize(all) / channels}, all);
}

double full_scale_of(const Port& port) {
  constexpr double kSixteenBits = 32768;
  const PortInfo& info = port.info;
  if (info.range.is_finite() && info.range_origin >= Origin::kGraph) return info.range.magnitude();
  if (is_float(port.type.dtype())) return 1;
  return std::min(kSixteenBits, -lowest_value(port.type.dtype()));
}

Tensors sound_windows(const Array& recording, const Port& port) {
  const SoundLayout layout = layout_of(port);
  const int64_t rate = port.info.sample_rate > 0 ? port.info.sample_rate : recording.sample_rate;
  const Tensor sound = sound_as(recording, layout.channels, rate);
  const DType dtype = port.type.dtype();
  const double scale = full_scale_of(port);
  require(scale > 0, "it is {}, which has no negative values for a waveform", port.type);
  const int64_t frames = sound.dim(1);
  Tensors windows;
  for (int64_t first = 0; first < frames;) {
    const int64_t length = window_length(port, layout.time_axis, frames - first);
    std::vector<double> values(length * layout.channels);
    for (int64_t channel = 0; channel < layout.channels; ++channel) {
      for (int64_t i = 0; i < std::min(length, frames - first); ++i) {
        const double value = sound.data<float>()[channel * frames + first + i] * scale;
        values[layout.is_interleaved ? i * layout.channels + channel : channel * length + i] =
            is_float(dtype)
                ? value
                : std::clamp(std::round(value), lowest_value(dtype), highest_value(dtype));
      }
    }
    Shape shape;
    for (const Dim& size : port.type.shape()) shape.push_back(std::max<int64_t>(size.lowest(), 1));
    shape[layout.time_axis] = length;
    windows.push_back(Tensor::of(shape, values).cast(dtype));
    first += length;
  }
  return windows;
}

std::vector<Arrays> cut_recordings(const Arrays& sample, const std::vector<Port>& inputs) {
  std::vector<Arrays> runs;
  for (size_t index = 0; index < sample.size(); ++index) {
    const Array& array = sample[index];
    const auto port = std::ranges::find_if(inputs, [&](const Port& input) {
      return input.name == array.name || input.name_in_source() == array.name;
    });
    if (array.sample_rate == 0 || port == inputs.end()) continue;
    const Tensors windows = in_context(fmt::format("input '{}'", array.name),
                                       [&] { return sound_windows(array, *port); });
    if (runs.empty()) runs.assign(windows.size(), sample);
    require(runs.size() == windows.size(), "the recordings differ in length");
    for (size_t i = 0; i < runs.size(); ++i) runs[i][index] = {array.name, windows[i]};
  }
  return runs.empty() ? std::vector<Arrays>{sample} : runs;
}

void save_wav(const std::string& path, const Tensor& sound, int64_t rate) {
  const int64_t channels = sound.dim(0);
  const int64_t frames = sound.dim(1);
  std::vector<float> mixed(sound.size());
  for (int64_t i = 0; i < sound.size(); ++i) {
    const float value = sound.data<float>()[i % channels * frames + i / channels];
    require(!std::isnan(value), "cannot write {}: the sound holds NaN", path);
    mixed[i] = std::clamp(value, -1.0F, 1.0F);
  }
  StagedOutput staged(path);
  Sndfile::Info info{0, static_cast<int>(rate), static_cast<int>(channels), Sndfile::kWav16};
  SoundFile file(sndfile().open(staged.path().c_str(), Sndfile::kWrite, &info), sndfile().close);
  require(file && sndfile().writef_float(file.get(), mixed.data(), frames) == frames,
          "cannot write {}: {}", path, sndfile().strerror(file.get()));
  require(sndfile().close(file.release()) == 0, "cannot write {}", path);
  staged.commit();
}

}  // namespace pippin
