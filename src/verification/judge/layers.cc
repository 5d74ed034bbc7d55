#include "verification/judge/layers.h"

#include <cctype>
#include <cmath>

#include "verification/judge/compare.h"

namespace pippin {
namespace {

constexpr int64_t kMostSampled = 1 << 13;

/// What is left of a name in any format. Empty for a value that is not to be compared.
std::string key_of(Value value) {
  if (value.constant() != nullptr || value.dtype() == DType::kString) return {};
  std::string key = value.data().name;
  std::erase_if(key, [](unsigned char c) { return std::isalnum(c) == 0; });
  return key.starts_with("var") ? key.substr(3) : key;
}

/// An odd stride, so that it does not keep to one channel or column.
Tensor sample_of(const std::vector<float>& elements) {
  const size_t stride = (elements.size() / kMostSampled) | 1;
  std::vector<float> sample;
  for (size_t i = 0; i < elements.size(); i += stride) sample.push_back(elements[i]);
  return Tensor::vector(sample);
}

Interval range_of(const std::vector<float>& elements) {
  Interval range{INFINITY, -INFINITY};
  for (const double element : elements) {
    if (std::isnan(element)) return {NAN, NAN};
    range = {std::min(range.lowest, element), std::max(range.highest, element)};
  }
  return range;
}

}  // namespace

std::string to_string(const LayerCheck& layer) {
  return fmt::format(
      "{}, with an SNR of {:.1f} dB: its values span {:.4g} to {:.4g} in the source, and {:.4g} to "
      "{:.4g} in the converted model",
      layer.node, layer.snr, layer.source.lowest, layer.source.highest, layer.converted.lowest,
      layer.converted.highest);
}

std::function<void(Value, const Tensor&)> LayerRecorder::source_hook() {
  return [this](Value value, const Tensor& tensor) {
    const std::string key = key_of(value);
    if (key.empty() || tensor.size() == 0) return;
    const auto [entry, is_new] = by_key_.try_emplace(key, records_.size());
    if (!is_new) {
      records_[entry->second].is_ambiguous = true;  // Or in a loop.
      return;
    }
    const std::vector<float> elements = tensor.to_vector<float>();
    records_.push_back({{value.producer()->label(), value.data().name, 0, range_of(elements)},
                        tensor.shape(),
                        sample_of(elements)});
  };
}

std::function<void(Value, const Tensor&)> LayerRecorder::converted_hook() {
  return [this](Value value, const Tensor& tensor) {
    const auto found = by_key_.find(key_of(value));
    if (found == by_key_.end()) return;
    Record& record = records_[found->second];
    if (record.is_ambiguous || record.shape != tensor.shape()) return;
    const std::vector<float> elements = tensor.to_vector<float>();
    record.check.snr = compare(record.sample, sample_of(elements)).snr();
    record.check.converted = range_of(elements);
    record.is_compared = true;
  };
}

std::vector<LayerCheck> LayerRecorder::checks() const {
  std::vector<LayerCheck> checks;
  for (const Record& record : records_) {
    if (record.is_compared) checks.push_back(record.check);
  }
  return checks;
}

}  // namespace pippin
