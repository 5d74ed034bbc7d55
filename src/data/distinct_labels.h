#pragma once

#include "base/notice.h"
#include "base/tensor.h"

namespace pippin {

/// An app gets a classifier's scores as a dictionary, in which equal labels would hide each other.
/// So a label that comes again gets a number, as in "crane (2)", and all are then strings.
Tensor distinct_labels(const Tensor& labels, Notices& notices);

/// Integers too as strings.
std::vector<std::string> label_texts(const Tensor& labels);

}  // namespace pippin
