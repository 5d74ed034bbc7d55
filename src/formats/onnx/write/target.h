#pragma once

#include "ir/spelling.h"

namespace pippin::onnx {

inline constexpr int64_t kOldestWrittenOpset = 7;
inline constexpr int64_t kNewestWrittenOpset = 25;

class OnnxTarget : public Target {
 public:
  explicit OnnxTarget(int64_t opset) : opset_(opset) {}

  std::string name() const override { return fmt::format("opset {}", opset_); }
  Legality check(const Node& node) const override;

 private:
  int64_t opset_;
};

/// Opset 18, unless the graph has an element type that came later.
int64_t default_opset(const Graph& graph);

/// The ONNX nodes for a node that has no regions, at the spelling's opset.
Spelled spell(Spelling& s, const Node& node);

}  // namespace pippin::onnx
