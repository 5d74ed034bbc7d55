#include "data/distinct_labels.h"

#include <map>
#include <set>

namespace pippin {
Tensor distinct_labels(const Tensor& labels, Notices& notices) {
  std::vector<std::string> names = label_texts(labels);
  std::set<std::string> taken(names.begin(), names.end());
  if (taken.size() == names.size()) return labels;

  std::map<std::string, int64_t> occurrences;
  std::vector<std::pair<std::string, std::string>> changes;
  for (std::string& name : names) {
    int64_t& number = occurrences[name];
    if (++number == 1) continue;
    while (!taken.insert(fmt::format("{} ({})", name, number)).second) ++number;
    changes.emplace_back(name, fmt::format("{} ({})", name, number));
    name = changes.back().second;
  }
  notices.add("repeated_label",
              "several classes share a label, such as '{}'; so that each keeps its score, later "
              "ones get a number, as in '{}' ({} in all)",
              changes.front().first, changes.front().second, changes.size());
  return Tensor::from_strings(labels.shape(), names);
}

std::vector<std::string> label_texts(const Tensor& labels) {
  if (labels.dtype() == DType::kString) return labels.to_strings();
  std::vector<std::string> texts;
  for (const int64_t number : labels.to_ints()) texts.push_back(std::to_string(number));
  return texts;
}

}  // namespace pippin
