// Feature encoders, each as the body of one model with one input.
#pragma once

#include "ir/graph.h"
#include "wire/writer.h"

namespace pippin::coreml::classical {

struct Encoder {
  int type;  ///< The field of the Model message.
  wire::Writer body;
  Value input;
  /// If set, it takes one string or integer at a time and gives this. Otherwise it maps a vector.
  std::optional<Type> per_item = {};
};

/// Nothing if Core ML has no model like the node.
std::optional<Encoder> encoder_of(const Node& node);

wire::Writer extractor(const Ints& indices);

}  // namespace pippin::coreml::classical
