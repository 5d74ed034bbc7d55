#include "ir/inline.h"

#include "ir/copier.h"

namespace pippin {

Values inline_graph(Builder& b, const Graph& graph, const Values& arguments) {
  return Copier(b).add(graph, arguments);
}

}  // namespace pippin
