// libFuzzer's entry. PIPPIN_FUZZ names the target; run.py lists them.
#include <cstdint>
#include <cstdlib>

#include "targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const target = std::getenv("PIPPIN_FUZZ");
  pippin::fuzz::run(target != nullptr ? target : "onnx",
                    {reinterpret_cast<const char*>(data), size});
  return 0;
}
