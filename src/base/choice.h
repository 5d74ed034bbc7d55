#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace pippin {

/// The meaning of the word that a file gives for `what`. Refuses a word that is not listed.
template <class T>
T choose(std::string_view what, std::string_view word,
         std::initializer_list<std::pair<std::string_view, T>> meanings) {
  for (const auto& [name, meaning] : meanings) {
    if (name == word) return meaning;
  }
  refuse("{} '{}' is not supported", what, word);
}

}  // namespace pippin
