// The types and constants of an ML Program.
#pragma once

#include <map>

#include "base/constant.h"
#include "ir/type.h"
#include "wire/message.h"

namespace pippin::coreml {

/// Of a ValueType message. Unknown unless it is a tensor, or state that holds one.
Type read_type(const wire::Message& type);

/// Reads Value messages, and opens the weight files that they name.
class ConstantReader {
 public:
  explicit ConstantReader(FileRef model) : model_(std::move(model)) {}
  /// A list of scalars becomes a vector.
  Constant read(const wire::Message& value);

 private:
  Constant read_tensor(const wire::Message& value);

  FileRef model_;
  std::map<std::string, FileRef> weight_files_;
};

}  // namespace pippin::coreml
