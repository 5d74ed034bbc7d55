// Ways around two forms of spelled-out attention that are reported to fail on the GPU: rules 43 and
// 44 of docs/coreml-rules.md.
#pragma once

#include "ir/graph.h"

namespace pippin {

/// Whether the graph multiplies values by a transposed softmax, as YOLO11 does.
bool has_transposed_attention(const Graph& graph);
/// Gives such a product the softmax first, as any other attention has it, so that it can be fused.
void untranspose_attention(Graph& graph);

/// Cuts biased scores in two and joins them again, where the batch can be large. That keeps the GPU
/// from fusing the attention. Simplifying the graph would undo it.
void interrupt_batched_attention(Graph& graph);

}  // namespace pippin
