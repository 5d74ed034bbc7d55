#include "ops/elementwise.h"

#include <cmath>
#include <cstdlib>
#include <limits>
#include <numbers>

#include "base/checked.h"
#include "runtime/arithmetic.h"
#include "runtime/kernel.h"
#include "runtime/strided.h"

namespace pippin {
namespace {

template <class T, class Function>
Tensor map(const Tensor& input, Function function) {
  using Result = decltype(function(T()));
  const Tensor x = as<T>(input);
  Tensor y(dtype_of<Result>(), x.shape());
  const T* in = x.data<T>();
  auto* out = y.mutable_data<Result>();
  parallel_for(x.size(), 4, [&](int64_t first, int64_t last) {
    std::transform(in + first, in + last, out + first, function);
  });
  return y;
}

template <class T, class Function>
Tensor zip(const Tensor& x, const Tensor& y, const Shape& shape, Function function) {
  using Result = decltype(function(T(), T()));
  Tensor z(dtype_of<Result>(), shape);
  const auto work = [&](const Run& run) {
    const T* a = x.data<T>() + run.start[0];
    const T* b = y.data<T>() + run.start[1];
    Result* out = z.mutable_data<Result>() + run.out;
    const int64_t count = run.count;
    if (run.step[1] == 0) {
      std::transform(a, a + count, out, [&, right = *b](T left) { return function(left, right); });
    } else if (run.step[0] == 0) {
      std::transform(b, b + count, out, [&, left = *a](T right) { return function(left, right); });
    } else {
      std::transform(a, a + count, b, out, function);
    }
  };
  for_each_broadcast_run(shape, {&x, &y}, std::cref(work));
  return z;
}

/// By value and without a branch, so that loops of it vectorise. NaN stays NaN.
template <class T>
T clipped(T x, T lowest, T highest) {
  const T raised = x < lowest ? lowest : x;
  return raised > highest ? highest : raised;
}

template <class T>
T logistic(T x) {
  return 1 / (1 + std::exp(-x));
}

template <class T>
Tensor real_unary(Unary::Kind kind, const Tensor& input) {
  using enum Unary::Kind;
  const auto each = [&](T (*function)(T)) { return map<T>(input, function); };
  switch (kind) {
    case kIsNan: return map<T>(input, [](T x) { return std::isnan(x); });
    case kCeil: return each([](T x) { return std::ceil(x); });
    case kFloor: return each([](T x) { return std::floor(x); });
    case kRound: return map<T>(input, [](T x) { return std::rint(x); });
    case kSqrt: return each([](T x) { return std::sqrt(x); });
    case kRsqrt: return each([](T x) { return 1 / std::sqrt(x); });
    case kReciprocal: return each([](T x) { return 1 / x; });
    case kExp: return each([](T x) { return std::exp(x); });
    case kLog: return each([](T x) { return std::log(x); });
    case kSin: return each([](T x) { return std::sin(x); });
    case kCos: return each([](T x) { return std::cos(x); });
    case kTan: return each([](T x) { return std::tan(x); });
    case kAsin: return each([](T x) { return std::asin(x); });
    case kAcos: return each([](T x) { return std::acos(x); });
    case kAtan: return each([](T x) { return std::atan(x); });
    case kSinh: return each([](T x) { return std::sinh(x); });
    case kCosh: return each([](T x) { return std::cosh(x); });
    case kTanh: return each([](T x) { return std::tanh(x); });
    case kAsinh: return each([](T x) { return std::asinh(x); });
    case kAcosh: return each([](T x) { return std::acosh(x); });
    case kAtanh: return each([](T x) { return std::atanh(x); });
    case kErf: return each([](T x) { return std::erf(x); });
    case kSigmoid: return each(logistic<T>);
    case kSilu: return each([](T x) { return x * logistic(x); });
    case kSoftplus:
      return each([](T x) { return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x))); });
    case kSoftsign: return each([](T x) { return x / (1 + std::abs(x)); });
    case kGelu:
      return each([](T x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<T>)); });
    case kGeluTanh:
      return each([](T x) {
        constexpr T kScale = std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
        return x * logistic(2 * kScale * (x + static_cast<T>(0.044715) * x * x * x));
      });
    default: return map<T>(input, [](T x) { return x * clipped<T>(x * (T{1} / 6) + 0.5F, 0, 1); });
  }
}

/// Processors differ in the sign of a NaN that they make.
template <class T>
Tensor with_one_nan(const Tensor& x) {
  return map<T>(x, [](T a) { return std::isnan(a) ? std::numeric_limits<T>::quiet_NaN() : a; });
}

Tensor run_unary(const Unary& op, const Call& call) {
  using enum Unary::Kind;
  const Tensor& input = call[0];
  // Maths libraries differ in the last digit, which is lost when a double is rounded.
  if (op.kind > kNot && op.kind != kIsNan && call.portable)
    return with_one_nan<double>(real_unary<double>(op.kind, input));
  if (op.kind > kNot) {
    return with_real_type(input.dtype(), [&]<class T>(T) { return real_unary<T>(op.kind, input); });
  }
  return with_compute_type(input.dtype(), [&]<class T>(T zero) {
    switch (op.kind) {
      case kAbs: return map<T>(input, scalar::kAbs);
      case kNeg: return map<T>(input, [](T x) { return scalar::kMul(x, static_cast<T>(-1)); });
      case kSign:
        return map<T>(input, [=](T x) { return x > 0 ? 1 : x < zero ? static_cast<T>(-1) : x; });
      case kRelu: return map<T>(input, [=](T x) { return x < zero ? zero : x; });
      default: return map<T>(input, [](T x) { return x == 0; });
    }
  });
}

Tensor run_activation(const Activation& op, const Call& call) {
  using enum Activation::Kind;
  return with_real_type(call.dtype(), [&]<class T>(T) {
    const auto alpha = static_cast<T>(op.alpha);
    const auto beta = static_cast<T>(op.beta);
    switch (op.kind) {
      case kClip: return map<T>(call[0], [=](T x) { return clipped(x, alpha, beta); });
      case kLeakyRelu: return map<T>(call[0], [=](T x) { return x < 0 ? alpha * x : x; });
      case kElu: return map<T>(call[0], [=](T x) { return x < 0 ? alpha * std::expm1(x) : x; });
      case kHardSigmoid:
        return map<T>(call[0], [=](T x) { return clipped<T>(alpha * x + beta, 0, 1); });
      default: return map<T>(call[0], [=](T x) { return x > alpha ? x : 0; });
    }
  });
}

template <class T>
using BinaryFunction = T (*)(T, T);

template <class T>
T integer_quotient(T a, T b) {
  require(b != 0, "integer division by zero");
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? scalar::kMul(a, b) : a / b;
}

template <class T>
T integer_power(T base, T exponent) {
  const T zero = 0;
  if (exponent < zero && scalar::kAbs(base) != 1) return 0;
  T result = 1;
  for (auto rest = static_cast<uint64_t>(exponent); rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) result = scalar::kMul(result, base);
    base = scalar::kMul(base, base);
  }
  return result;
}

template <class T>
BinaryFunction<T> integer_function(Binary::Kind kind) {
  using enum Binary::Kind;
  constexpr BinaryFunction<T> kRest = [](T a, T b) {
    return scalar::kSub(a, scalar::kMul(integer_quotient(a, b), b));
  };
  switch (kind) {
    case kDiv: return integer_quotient<T>;
    case kFloorDiv:
      if constexpr (std::is_signed_v<T>) return floor_quotient;
      return integer_quotient<T>;
    case kMod:
      if constexpr (std::is_signed_v<T>) return floor_remainder;
      return kRest;
    case kRem: return kRest;
    case kPow: return integer_power<T>;
    case kBitAnd:
    case kAnd: return [](T a, T b) { return a & b; };
    case kBitOr:
    case kOr: return [](T a, T b) { return a | b; };
    case kShiftLeft:
      return [](T a, T b) -> T { return static_cast<uint64_t>(b) < 64 ? a << b : 0; };
    case kShiftRight:
      return [](T a, T b) -> T { return static_cast<uint64_t>(b) < 64 ? a >> b : a >> 63 >> 1; };
    default: return [](T a, T b) { return a ^ b; };
  }
}

template <class T>
BinaryFunction<T> real_function(Binary::Kind kind) {
  using enum Binary::Kind;
  switch (kind) {
    case kFloorDiv: return [](T a, T b) { return std::floor(a / b); };
    case kRem: return [](T a, T b) { return std::fmod(a, b); };
    case kMod:
      return [](T a, T b) {
        const T rest = std::fmod(a, b);
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
      };
    default: return [](T a, T b) { return std::pow(a, b); };
  }
}

Tensor run_binary(const Binary& op, const Call& call) {
  using enum Binary::Kind;
  const Shape shape = call.shape();
  return with_compute_type(call[0].dtype(), [&]<class T>(T) {
    const bool strings = call[0].dtype() == DType::kString;  // Interned, so compared as addresses.
    const Tensor x = strings ? call[0] : as<T>(call[0]);
    const Tensor y = strings ? call[1] : as<T>(call[1]);
    switch (op.kind) {
      case kAdd: return zip<T>(x, y, shape, scalar::kAdd);
      case kSub: return zip<T>(x, y, shape, scalar::kSub);
      case kMul: return zip<T>(x, y, shape, scalar::kMul);
      case kMin: return zip<T>(x, y, shape, scalar::kMin);
      case kMax: return zip<T>(x, y, shape, scalar::kMax);
      case kEqual: return zip<T>(x, y, shape, std::equal_to<T>());
      case kNotEqual: return zip<T>(x, y, shape, std::not_equal_to<T>());
      case kLess: return zip<T>(x, y, shape, std::less<T>());
      case kLessEqual: return zip<T>(x, y, shape, std::less_equal<T>());
      case kGreater: return zip<T>(y, x, shape, std::less<T>());
      case kGreaterEqual: return zip<T>(y, x, shape, std::less_equal<T>());
      default:
        if constexpr (std::is_integral_v<T>) {
          return zip<T>(x, y, shape, integer_function<T>(op.kind));
        } else {
          if (op.kind == kDiv) return zip<T>(x, y, shape, std::divides<T>());
          const double exponent = op.kind == kPow && y.size() == 1 ? y.item() : 0;
          if (exponent == 2) return map<T>(x, [](T a) { return a * a; }).reshaped(shape);
          if (exponent == 3) return map<T>(x, [](T a) { return a * a * a; }).reshaped(shape);
          const Tensor result = zip<T>(x, y, shape, real_function<T>(op.kind));
          return call.portable ? with_one_nan<T>(result) : result;
        }
    }
  });
}

Tensor run_prelu(const PRelu& /*op*/, const Call& call) {
  return with_compute_type(call.dtype(), [&]<class T>(T zero) {
    return zip<T>(as<T>(call[0]), as<T>(call[1]), call.shape(), [zero](T x, T slope) {
      return scalar::kAdd(x < zero ? zero : x, scalar::kMul(scalar::kMin(x, zero), slope));
    });
  });
}

/// With steps that are constants, and both sides read before the choice, so that it vectorises.
template <class Word, int64_t kXStep, int64_t kYStep>
void choose(const uint8_t* condition, const Word* x, const Word* y, Word* __restrict out,
            int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const Word if_true = x[i * kXStep];
    const Word if_false = y[i * kYStep];
    out[i] = condition[i] != 0 ? if_true : if_false;
  }
}

Tensor run_select(const Select& /*op*/, const Call& call) {
  Tensor result(call.dtype(), call.shape());
  with_word_type(result.dtype(), [&]<class Word>(Word) {
    for_each_broadcast_run(result.shape(), {&call[0], &call[1], &call[2]}, [&](const Run& run) {
      const uint8_t* condition = call[0].data<uint8_t>() + run.start[0];
      const Word* x = call[1].data<Word>() + run.start[1];
      const Word* y = call[2].data<Word>() + run.start[2];
      Word* out = result.mutable_data<Word>() + run.out;
      if (run.step == std::array<int64_t, 3>{1, 1, 1})
        return choose<Word, 1, 1>(condition, x, y, out, run.count);
      if (run.step == std::array<int64_t, 3>{1, 1, 0})
        return choose<Word, 1, 0>(condition, x, y, out, run.count);
      if (run.step == std::array<int64_t, 3>{1, 0, 1})
        return choose<Word, 0, 1>(condition, x, y, out, run.count);
      for (int64_t i = 0; i < run.count; ++i) {
        out[i] = condition[i * run.step[0]] != 0 ? x[i * run.step[1]] : y[i * run.step[2]];
      }
    });
  });
  return result;
}

Tensor numbers_to_text(const Tensor& x) {
  std::vector<std::string> texts;
  if (is_float(x.dtype())) {
    for (const double value : x.to_doubles()) {
      const char* infinity = value > 0 ? "INF" : "-INF";
      const std::string digits = std::isinf(value) ? infinity : fmt::format("{:.8g}", value);
      texts.push_back(std::isnan(value) ? "NaN" : digits);
    }
  } else if (x.dtype() == DType::kUInt64) {
    for (const uint64_t value : x.to_vector<uint64_t>()) texts.push_back(std::to_string(value));
  } else {
    for (const int64_t value : x.to_ints()) texts.push_back(std::to_string(value));
  }
  return Tensor::from_strings(x.shape(), texts);
}

Tensor text_to_numbers(const Tensor& x, DType to) {
  std::vector<double> reals;
  Ints integers;
  for (const std::string& text : x.to_strings()) {
    char* end = nullptr;
    reals.push_back(std::strtod(text.c_str(), &end));
    require(!text.empty() && *end == '\0', "'{}' is not a number", text);
    // A double would lose the last digits of a long integer.
    const auto whole = static_cast<int64_t>(std::strtoull(text.c_str(), &end, 10));
    integers.push_back(*end == '\0' ? whole : Tensor::scalar(reals.back()).to_ints().front());
  }
  return is_integer(to) ? Tensor::of(x.shape(), integers) : Tensor::of(x.shape(), reals);
}

/// The commonest casts, without the detour through doubles. Absent for the others.
Tensor cast_directly(const Tensor& x, DType to) {
  constexpr auto kToFloat = [](auto number) { return static_cast<float>(number); };
  if (to == DType::kFloat32 && x.dtype() == DType::kInt32) return map<int32_t>(x, kToFloat);
  if (to == DType::kFloat32 && x.dtype() == DType::kUInt8) return map<uint8_t>(x, kToFloat);
  if (to == DType::kFloat32 && x.dtype() == DType::kInt8) return map<int8_t>(x, kToFloat);
  if (to != DType::kInt32 || x.dtype() != DType::kFloat32) return {};
  int32_t is_outside = 0;
  for (const float number : std::span(x.data<float>(), x.size()))
    is_outside |= std::abs(number) < 0x1p31F ? 0 : 1;
  if (is_outside != 0) return {};
  return map<float>(x, [](float number) { return static_cast<int32_t>(number); });
}

Tensor run_cast(const Cast& op, const Call& call) {
  const Tensor& x = call[0];
  if (x.dtype() == op.to) return x;
  if (Tensor result = cast_directly(x, op.to)) return result;
  if (op.to == DType::kString) return numbers_to_text(x);
  return x.dtype() == DType::kString ? text_to_numbers(x, op.to) : x;
}

}  // namespace

void add_elementwise_kernels(KernelTable& table) {
  table.add(run_unary);
  table.add(run_activation);
  table.add(run_binary);
  table.add(run_prelu);
  table.add(run_select);
  table.add(run_cast);
}

}  // namespace pippin
