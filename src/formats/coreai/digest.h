#pragma once

#include <memory>
#include <string>

#include "base/convert.h"

struct evp_md_ctx_st;

namespace pippin::coreai {

/// SHA-256, by which a device knows a program in its cache.
class Digest {
 public:
  Digest();
  void add(Bytes bytes);
  /// The 32 raw bytes.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace pippin::coreai
