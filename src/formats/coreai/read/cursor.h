#pragma once

#include "base/convert.h"
#include "base/error.h"

namespace pippin::coreai {

/// Reads the fields of MLIR bytecode in turn, and fails at the end of its bytes.
class Cursor {
 public:
  struct Flagged {
    uint64_t number;
    bool flag;
  };

  Cursor() = default;
  explicit Cursor(Bytes bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }
  Bytes rest() const { return rest_; }

  Bytes take(uint64_t count);
  uint8_t byte() { return std::to_integer<uint8_t>(take(1)[0]); }
  uint64_t varint();
  int64_t signed_varint();
  Flagged flagged();
  /// The number of items that follow, each of which takes a byte at least.
  uint64_t count();
  /// A length, and so many bytes.
  Bytes sized() { return take(varint()); }

 private:
  Bytes rest_;
};

}  // namespace pippin::coreai
