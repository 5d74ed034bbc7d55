// The shapes at which to try a model, and what a run at them costs.
#pragma once

#include "ir/model.h"
#include "verification/inputs/budget.h"

namespace pippin {

/// One shape for each input.
using InputShapes = std::vector<Shape>;

/// It is small, so that a wide range costs no more than a narrow one.
InputShapes typical_shapes(const std::vector<Port>& inputs);

struct Cost {
  /// In multiply-adds, or what takes as long.
  double work = 0;
  int64_t largest_tensor = 0;
};

/// Of a graph whose parameters take these shapes. Shapes that it rejects cost nothing.
Cost cost_at(const Graph& graph, const InputShapes& shapes);

struct ShapePlan {
  /// The typical ones first and the largest last, with the smallest and each listed set between.
  std::vector<InputShapes> shapes;
  /// Whether larger ones are left out.
  bool exceeds_budget = false;
};

/// A range is followed as far as one run stays within the budget.
ShapePlan plan_shapes(const std::vector<Port>& inputs,
                      const std::function<Cost(const InputShapes&)>& cost, const Budget& budget);

}  // namespace pippin
