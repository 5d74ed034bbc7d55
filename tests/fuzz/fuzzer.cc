// libFuzzer's entries. PIPPIN_FUZZ names the target; run.py lists them.
#include <cstdint>
#include <cstdlib>
#include <set>

#include "mutate.h"
#include "targets.h"

namespace {

std::string_view target() {
  static const char* const name = std::getenv("PIPPIN_FUZZ");
  return name != nullptr ? name : "onnx";
}

auto mutator() {
  if (target() == "tflite" || target() == "sound") return pippin::fuzz::with_other_word;
  if (target() == "coreai" || target() == "bundle") return pippin::fuzz::with_other_varint;
  const std::set<std::string_view> with_text = {"arrays",   "declarations", "labels", "manifest",
                                                "pipeline", "text",         "values"};
  return with_text.contains(target()) ? pippin::fuzz::with_other_number
                                      : pippin::fuzz::with_other_field;
}

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  pippin::fuzz::Random random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, capacity);
  auto* const text = reinterpret_cast<char*>(data);
  return mutator()({text, size}, random).copy(text, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pippin::fuzz::run(target(), {reinterpret_cast<const char*>(data), size});
  return 0;
}
