// The value of one option, and the parsers of its text.
#pragma once

#include <variant>

#include "data/arrays.h"
#include "sources/selection.h"

namespace pippin {

/// Text as on a command line, or what a library's caller holds in its place. Each reading fails if
/// the value is not of that kind.
struct Given {
  std::string key = {};  ///< The input, output or dimension that it is for.
  std::variant<std::string, Tensor, std::vector<Arrays>> value = {};

  bool is_text() const { return std::holds_alternative<std::string>(value); }
  const std::string& text() const;
  const Tensor& tensor() const;

  /// "0.5,1/255"
  std::vector<double> numbers() const;
  double number() const;
  /// From 1 on.
  Ints counts() const;
  int64_t count() const;
  /// "77MB" or "1.5GiB"
  int64_t bytes() const;
  /// "-1..1", or two numbers.
  std::pair<double, double> bounds() const;
  /// "1x3x8..64" or "1x2,1x4", or integers [shapes, rank, 2] that hold each size's bounds.
  std::vector<ShapeRange> shapes() const;

  /// The meaning of one of the words, in any letter case.
  template <class T>
  T one_of(std::initializer_list<std::pair<std::string_view, T>> meanings) const {
    std::vector<std::string_view> words;
    for (const auto& meaning : meanings) words.push_back(meaning.first);
    return meanings.begin()[index_among(words)].second;
  }

 private:
  size_t index_among(const std::vector<std::string_view>& words) const;
};

}  // namespace pippin
