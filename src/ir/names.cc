#include "ir/names.h"

namespace pippin {

bool Names::take(const std::string& name) { return taken_.insert(name).second; }

std::string Names::fresh(const std::string& wish) {
  std::string name = wish;
  while (name.empty() || !take(name)) name = wish + "_" + std::to_string(++last_numbers_[wish]);
  return name;
}

}  // namespace pippin
