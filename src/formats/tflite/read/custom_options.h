#pragma once

#include <flatbuffers/flexbuffers.h>

#include "formats/tflite/read/operation.h"

namespace pippin::tflite {

/// The options of a custom operator that stores them as a FlexBuffers map.
class CustomOptions {
 public:
  explicit CustomOptions(const Operation& op);

  bool has(const char* name) const { return !find(name).IsNull(); }
  /// False if it is left out.
  bool flag(const char* name) const { return find(name).AsBool(); }
  double real(const char* name) const;
  /// A whole number from 0.
  int64_t index(const char* name) const;
  /// A whole number from 1.
  int64_t count(const char* name) const;
  Ints ints(const char* name) const;

 private:
  flexbuffers::Reference find(const char* name) const {
    return flexbuffers::GetRoot(bytes_).AsMap()[name];
  }

  std::vector<uint8_t> bytes_;  ///< An aligned copy.
};

}  // namespace pippin::tflite
