#include "compression/settings.h"

#include <algorithm>

namespace pippin {

std::vector<WeightForm> Compression::named_forms() const {
  std::vector<WeightForm> forms{form};
  for (const auto& [pattern, other] : exceptions) forms.push_back(other);
  std::erase(forms, WeightForm());
  return forms;
}

std::string to_string(const Compression& how) {
  if (how.chooses_forms) return "auto";
  const std::vector<WeightForm> forms = how.named_forms();
  return forms.empty() ? "" : to_string(std::ranges::min(forms, {}, &WeightForm::bits));
}

}  // namespace pippin
