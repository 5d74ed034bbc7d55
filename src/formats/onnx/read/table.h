#pragma once

#include <span>

#include "formats/onnx/read/node.h"

namespace pippin::onnx {

/// The newest opset of a domain whose changes the importers know. An op of a later one may have
/// changed its meaning without any sign in the node, as HammingWindow did in opset 29.
int64_t newest_opset(std::string_view domain);

/// How to import an op from opset `since`, until a later row takes over.
struct Importer {
  std::string_view op;  ///< With its domain and a dot in front, unless that is the default one.
  int64_t since;
  Results (*import)(OnnxNode& n);
};

using Importers = std::vector<Importer>;

Importers attention_importers();
Importers contrib_importers();
Importers control_importers();
Importers conv_importers();
Importers detection_importers();
Importers elementwise_importers();
Importers expert_importers();
Importers image_importers();
Importers index_importers();
Importers linear_importers();
Importers ml_importers();
Importers norm_importers();
Importers packing_importers();
Importers quantize_importers();
Importers recurrent_importers();
Importers reduce_importers();
Importers sequence_importers();
Importers shape_importers();
Importers signal_importers();
Importers source_importers();
Importers state_space_importers();
Importers text_importers();

/// Null if there is none.
const Importer* find_importer(const std::string& op, int64_t opset);

/// What the standard says of a result's type whatever the inputs' shapes, for a node that could not
/// be imported.
Type known_result_type(const std::string& op, OnnxNode& n, size_t result);

/// Why an op without an importer is refused, and what to do about it.
std::string why_unknown(const std::string& op);

/// `import(inputs)`. An input whose rank depends on the side that an If took is imported for each.
Values import_for_each_rank(Surroundings& surroundings, const Values& inputs,
                            const std::function<Values(const Values&)>& import);

// Parts of importers that other families build on.

/// A Conv or a pooling op on these values, with the node's attributes.
Value convolve(OnnxNode& n, Value x, Value weight, Value bias);
Value average_pool(OnnxNode& n, Value x);
/// alpha * a * b + beta * c, with the node's attributes.
Value general_product(OnnxNode& n, Value a, Value b, Value c);
/// The activation that onnxruntime's optimiser fused into a node.
Value fused_activation(const std::string& name, Value x, const std::vector<double>& parameters);
/// Softmax over all the axes from `axis` on, as it was before opset 13.
Value flattened_softmax(Value x, int64_t axis);
/// Packed weights of the shape `rows` and one more axis, along which their blocks run. `block` may
/// be 0 if the last is whole. The zero point defaults to the middle level.
Value dequantize_packed(Value data, Value scales, Value zeros, int64_t bits, const Dims& rows,
                        int64_t block = 0);
/// An LSTM with the node's attributes, on these weights and the node's other inputs.
Results lstm_with(OnnxNode& n, Value weights, Value recurrence);
/// onnxruntime's Attention, given the queries, keys and values side by side.
Results packed_attention(OnnxNode& n, Value projected, Value mask, Value past, Value bias);

}  // namespace pippin::onnx
