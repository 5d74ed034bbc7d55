#pragma once

#include "ir/spelling.h"

namespace pippin::caffe2 {

/// The CPU operators of Caffe2 as PyTorch 1.10 ships it.
class Caffe2Target : public Target {
 public:
  std::string name() const override { return "Caffe2"; }
  Legality check(const Node& node) const override;
};

/// Whether a blob can hold it.
bool has_type(const Type& type);

/// The operators for a node that has no regions.
Spelled spell(Spelling& s, const Node& node);

}  // namespace pippin::caffe2
