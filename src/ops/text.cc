#include "ops/text.h"

#include "ops/checks.h"

namespace pippin {
namespace {

const Type& text_type(Value x) {
  require(x.dtype() == DType::kString, "expects strings, got {}", x.type());
  return x.type();
}

}  // namespace

Type JoinText::infer(Value x, Value y) const {
  require_shape(x, text_type(y).shape(), "strings");
  return text_type(x);
}

Types SplitText::infer(Value x) const {
  return {text_type(x).with_shape(chain(x.shape(), {Dim::fresh()})),
          x.type().with_dtype(DType::kInt64)};
}

Type MatchText::infer(Value x) const { return text_type(x).with_dtype(DType::kBool); }

Type ChangeCase::infer(Value x) const { return text_type(x); }

}  // namespace pippin
