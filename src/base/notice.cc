#include "base/notice.h"

#include "base/lists.h"

namespace pippin {

void Notices::add(const Notice& notice) {
  if (!contains(notices_, notice)) notices_.push_back(notice);
}

void Notices::add(const Notices& others) {
  for (const Notice& notice : others) add(notice);
}

std::vector<std::string> Notices::texts() const {
  std::vector<std::string> all;
  all.reserve(notices_.size());
  for (const Notice& notice : notices_) all.push_back(notice.text);
  return all;
}

}  // namespace pippin
