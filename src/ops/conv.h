// Ops that slide a window over channels-first data: [batch, channels, spatial axes...].
#pragma once

#include "ir/builder.h"

namespace pippin {

/// Each list has one entry a spatial axis. `pads` has those before the axes, then those after.
///
/// `weight` is [out, in / groups, kernel...], and the optional `bias` is [out].
struct Conv {
  static constexpr std::string_view kName = "conv";
  Ints strides;
  Ints dilations;
  Ints pads;
  int64_t groups = 1;
  static auto fields() {
    return std::tuple{Field{"strides", &Conv::strides}, Field{"dilations", &Conv::dilations},
                      Field{"pads", &Conv::pads}, Field{"groups", &Conv::groups}};
  }
  Facts facts(const Node& node) const;
  Type infer(Value x, Value weight, Value bias) const;
  /// Takes the bias out, or else spells the sum over the window.
  Value decompose(Value x, Value weight, Value bias) const;
};

/// The transpose of Conv. `weight` is [in, out / groups, kernel...]. `pads` are cropped from the
/// result; a negative one extends it with positions that get only the bias.
struct ConvTranspose {
  static constexpr std::string_view kName = "conv_transpose";
  Ints strides;
  Ints dilations;
  Ints pads;
  int64_t groups = 1;
  static auto fields() {
    return std::tuple{Field{"strides", &ConvTranspose::strides},
                      Field{"dilations", &ConvTranspose::dilations},
                      Field{"pads", &ConvTranspose::pads}, Field{"groups", &ConvTranspose::groups}};
  }
  Facts facts(const Node& node) const;
  Type infer(Value x, Value weight, Value bias) const;
  /// Takes the pads out, or else becomes a Conv of the input spread with zeros.
  Value decompose(Value x, Value weight, Value bias) const;
};

/// Padding never wins a maximum, and counts toward an average only with `count_pads`.
struct Pool {
  static constexpr std::string_view kName = "pool";
  enum class Kind : uint8_t { kMax, kAverage };
  Kind kind;
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;
  bool count_pads = false;
  static auto fields() {
    return std::tuple{Field{"kind", &Pool::kind},       Field{"kernel", &Pool::kernel},
                      Field{"strides", &Pool::strides}, Field{"dilations", &Pool::dilations},
                      Field{"pads", &Pool::pads},       Field{"count_pads", &Pool::count_pads}};
  }
  static Facts facts();
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

/// Where the odd one of the pads goes.
enum class SamePadding : uint8_t { kMoreAfter, kMoreBefore };

/// The pads with which each spatial size becomes ceil(size / stride).
Dims same_pads(Value x, const Ints& kernel, const Ints& strides, const Ints& dilations,
               SamePadding side = SamePadding::kMoreAfter);
/// Pads the spatial axes, with `pads` laid out as in the ops.
Value pad_spatial(Value x, const Dims& pads, Value fill = {});

/// These take pads that may be symbolic, in place of the op's own. With `ceil_mode` there is also a
/// last, partial window wherever it would start before the trailing padding.
Value conv(Conv op, const Dims& pads, Value x, Value weight, Value bias = {});
Value pool(Pool op, const Dims& pads, Value x, bool ceil_mode = false);

/// For each position in the kernel, in row-major order, what that position sees of unpadded `x`.
Values window_views(Value x, const Ints& kernel, const Ints& strides, const Ints& dilations);

}  // namespace pippin
