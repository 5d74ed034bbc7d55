// The FeatureDescription message: one port of a model.
#pragma once

#include "ir/model.h"
#include "wire/message.h"
#include "wire/writer.h"

namespace pippin::coreml {

/// `labels` are the model's, and give the type of a dictionary's keys.
wire::Writer write_feature(const Port& port, bool is_input, const Tensor& labels);

Port read_feature(const wire::Message& feature);

/// Fails unless the port is one that specification version `spec` allows.
void check_feature(const Port& port, int spec);

}  // namespace pippin::coreml
