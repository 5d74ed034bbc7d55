// Keeps quantised sources small, and their arithmetic in floats.
#pragma once

#include "ir/graph.h"

namespace pippin {

/// Dequantises before the ops that only move levels around, so that no integer stretch lies between
/// two layers and an embedding stays in bytes. The results are the same.
void move_levels_as_floats(Graph& graph);

/// Leaves out the rounding of activations whose scale is found at run time, and keeps the weights
/// quantised. Returns whether there was any.
bool drop_dynamic_quantisation(Graph& graph);

}  // namespace pippin
