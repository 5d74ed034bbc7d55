// The types of layer that a NeuralNetwork can hold.
#pragma once

#include <string_view>

#include "ir/dim.h"

namespace pippin::coreml::nn {

/// With an input's name after it, the metadata entry that gives the sequence length and batch size
/// which the input cannot declare under the rank-5 mapping, such as "8x1". A size of 0 is free.
inline constexpr std::string_view kLeadingSizesKey = "com.pippin.leading.";

/// The sizes that a shape keeps whichever axes of a blob it is given.
inline Dims without_ones(Dims shape) {
  std::erase(shape, 1);
  return shape;
}

struct LayerType {
  std::string_view name;
  int field;  ///< Of its parameters in the layer's message.
  int since;  ///< The specification version that brought it.
};

/// Null if there is none.
const LayerType* find_layer_type(int field);
/// The name is one of the table's.
const LayerType& layer_type(std::string_view name);

}  // namespace pippin::coreml::nn
