#pragma once

#include "sources/selection.h"

namespace pippin {

/// What a model's graph, with its sizes as they are declared, tells of its inputs. It is read only
/// if it is asked, and one that cannot be read so tells nothing.
class FreeGraph {
 public:
  FreeGraph(ModelFile file, const Selection& selection)
      : file_(std::move(file)), selection_(selection) {}

  /// Whether the selection cuts the graph so that no output reads the input.
  bool is_cut_off(const Port& input);
  /// Whether an op combines the entries along the input's first axis, which is then no batch.
  bool mixes_first_axis(const Port& input);

 private:
  /// Null if the input is not there.
  Value parameter_for(const Port& input);

  ModelFile file_;
  const Selection& selection_;
  std::optional<Model> model_;
};

}  // namespace pippin
