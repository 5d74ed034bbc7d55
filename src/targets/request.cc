#include "targets/request.h"

namespace pippin {

Precision precision_named(std::string_view name) {
  require(name == "fp32" || name == "fp16" || name == "auto",
          "the precision is fp32, fp16 or auto, not '{}'", name);
  if (name == "auto") return Precision::kAuto;
  return name == "fp32" ? Precision::kFp32 : Precision::kFp16;
}

}  // namespace pippin
