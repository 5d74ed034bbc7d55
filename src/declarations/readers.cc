#include "declarations/readers.h"

#include "base/lists.h"

namespace pippin::declarations {

std::string text_entry(const Entries& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  return found != metadata.end() ? found->second : "";
}

Json json_entry(const Entries& metadata, const std::string& key) {
  const Json json = Json::parse(text_entry(metadata, key), nullptr, /*allow_exceptions=*/false);
  return json.is_discarded() ? Json() : json;
}

int64_t sample_rate_in(const Json& number) {
  constexpr int64_t kHighestRate = 768'000;
  const bool is_rate = number.is_number_integer() && number > 0 && number <= kHighestRate;
  return is_rate ? number.get<int64_t>() : 0;
}

Normalisation normalisation_of(double scale, std::vector<double> mean,
                               std::vector<double> deviation) {
  if (mean.size() == 1) mean.resize(deviation.size(), mean.front());
  if (deviation.size() == 1) deviation.resize(mean.size(), deviation.front());
  require(!mean.empty() && mean.size() == deviation.size() && !contains(deviation, 0),
          "the means {} and the deviations {} are no normalisation", mean, deviation);
  Normalisation normalisation;
  for (size_t i = 0; i < mean.size(); ++i) {
    normalisation.scale.push_back(scale / deviation[i]);
    normalisation.bias.push_back(-mean[i] / deviation[i]);
  }
  return normalisation;
}

}  // namespace pippin::declarations
