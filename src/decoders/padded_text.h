// How a text goes into a model that takes it whole, such as an encoder.
#pragma once

#include "data/arrays.h"
#include "sources/model_file.h"

namespace pippin {

/// The numbers of tokens that a model takes.
class TextLengths {
 public:
  /// Adds those from `lowest` to `highest`.
  void add(int64_t lowest, int64_t highest) { ranges_.emplace_back(lowest, highest); }
  /// Adds those of an input that is [batch, length].
  void add(const Port& tokens);

  int64_t longest() const;
  /// The shortest that holds so many tokens. Fails if none does.
  int64_t holding(int64_t count) const;

 private:
  std::vector<std::pair<int64_t, int64_t>> ranges_;
};

/// Null if the model takes no tokens as [batch, length].
const Port* text_input(const std::vector<Port>& inputs);

/// With zeros after its entries along axis 1.
Tensor padded_to(const Tensor& rows, int64_t length);

/// `arrays` hold a text for a model with these inputs. It gets the mask and the segment numbers
/// that it lacks, and is padded to the next of `lengths`. Fails if that takes a mask, and the model
/// has none.
Arrays padded_text(Arrays arrays, const std::vector<Port>& inputs, const TextLengths& lengths);

}  // namespace pippin
