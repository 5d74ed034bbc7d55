// Matching the user's arrays to a model's inputs, and naming its outputs.
#pragma once

#include "base/by_name.h"
#include "data/arrays.h"
#include "ir/model.h"
#include "runtime/datum.h"

namespace pippin {

/// The tensor in the port's element type, provided that no value changes or only float precision
/// does. With `loose_rank`, for formats that force it, axes of size 1 may come or go.
Tensor fit_to_port(const Tensor& tensor, const Port& port, bool loose_rank);

/// Arrays as a model's inputs see them. They must outlive it.
class Feeds {
 public:
  Feeds(const Arrays& arrays, bool loose_rank)
      : arrays_(arrays), by_name_(arrays), loose_rank_(loose_rank) {}

  /// Whether an array has the port's own name or its source's.
  bool has(const Port& port) const;
  /// What the arrays hold for an input, under either name. A state that its package has padded
  /// may be given at its width in the source.
  Datum of(const Port& port) const;
  /// The next value of a state that was given, without the padding that `of` may have added.
  Tensor as_given(const Port& state, const Tensor& next) const;

 private:
  /// Nothing if no array belongs to it.
  std::optional<Datum> find(const Port& port) const;
  Datum find_map(const Port& port) const;

  const Arrays& arrays_;
  ByName<Array> by_name_;
  bool loose_rank_;
};

/// The port that an array of this name is, or is an item of. Null if there is none.
const Port* owner_of(std::string_view array, const ByName<Port>& ports);
/// Fails on an array that belongs to no input.
void require_all_used(const std::vector<Port>& inputs, const Arrays& arrays);

/// The exact type of a datum that suits `declared`.
Type type_of(const Datum& datum, const Type& declared);

Arrays to_arrays(const std::vector<Port>& outputs, const Data& data);

}  // namespace pippin
