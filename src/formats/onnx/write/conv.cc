// Windows and resampling.
#include "ops/conv.h"

#include <cmath>

#include "formats/onnx/write/spellers.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

Spelled spell(Spelling& s, const Conv& op, const Node& n) {
  if (!is_float(n.output().dtype())) return Objection{"Conv takes only floats"};
  return s.call("Conv", operands_of(n),
                {{"dilations", op.dilations},
                 {"group", op.groups},
                 {"pads", op.pads},
                 {"strides", op.strides}});
}

Spelled spell(Spelling& s, const ConvTranspose& op, const Node& n) {
  if (!is_float(n.output().dtype())) return Objection{"ConvTranspose takes only floats"};
  Ints pads = op.pads;
  Ints extension;
  for (size_t i = 0; i < op.strides.size(); ++i) {
    int64_t& after = pads[op.strides.size() + i];
    extension.push_back(std::max<int64_t>(-after, 0));
    after += extension.back();
    if (pads[i] < 0 || extension.back() >= op.strides[i]) {
      return Objection{"ConvTranspose extends its result only at the end, by less than a stride"};
    }
  }
  return s.call("ConvTranspose", operands_of(n),
                {{"dilations", op.dilations},
                 {"group", op.groups},
                 {"output_padding", extension},
                 {"pads", pads},
                 {"strides", op.strides}});
}

Spelled spell(Spelling& s, const Pool& op, const Node& n) {
  const bool averages = op.kind == Pool::Kind::kAverage;
  if (averages && !is_float(n.output().dtype())) return Objection{"AveragePool takes only floats"};
  for (size_t i = 0; i < op.pads.size(); ++i) {
    if (op.pads[i] >= op.kernel[i % op.kernel.size()])
      return Objection{"pads must be smaller than the window"};
  }
  Attributes attributes{{"kernel_shape", op.kernel}, {"pads", op.pads}, {"strides", op.strides}};
  if (!all_equal(op.dilations, 1)) {
    const int64_t since = averages ? 19 : 10;
    if (s.version() < since) return needs_opset(since, "dilated pooling");
    attributes.push_back({"dilations", op.dilations});
  }
  if (averages) attributes.push_back({"count_include_pad", int64_t{op.count_pads}});
  return s.call(averages ? "AveragePool" : "MaxPool", {n.input(0)}, attributes);
}

/// Null for a grid that the opset lacks, or on which runtimes differ.
const char* name_of(Resize::Grid grid, int64_t opset) {
  switch (grid) {
    case Resize::Grid::kHalfPixel: return "half_pixel";
    case Resize::Grid::kHalfPixelSymmetric: return opset >= 19 ? "half_pixel_symmetric" : nullptr;
    case Resize::Grid::kPytorchHalfPixel: return "pytorch_half_pixel";
    case Resize::Grid::kAlignCorners: return "align_corners";
    case Resize::Grid::kAsymmetric: return "asymmetric";
    default: return nullptr;
  }
}

const char* name_of(Resize::Rounding rounding) {
  switch (rounding) {
    case Resize::Rounding::kHalfDown: return "round_prefer_floor";
    case Resize::Rounding::kHalfUp: return "round_prefer_ceil";
    case Resize::Rounding::kFloor: return "floor";
    default: return "ceil";
  }
}

/// ONNX takes scales or sizes but not both, so the scales must imply the sizes. Gives one an axis.
std::optional<std::vector<float>> implying_scales(const Resize& op, const Node& n) {
  if (n.input(2).constant() == nullptr) return std::nullopt;
  const std::vector<float> given = n.input(2).constant()->load().to_vector<float>();
  std::vector<float> scales(n.output().rank(), 1);
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const Dim& in = n.input(0).dim(op.axes[i]);
    const Dim& out = n.output().dim(op.axes[i]);
    const float factor = in.is_static() ? given[i] * static_cast<float>(in.value()) : given[i];
    if (!(factor < 0x1p31F) || (!in.is_static() && factor != std::floor(factor)))
      return std::nullopt;
    if (out != (in.is_static() ? 1 : in) * static_cast<int64_t>(factor)) return std::nullopt;
    // onnxruntime takes an axis that keeps its size to be left alone.
    if (out == in && given[i] != 1) return std::nullopt;
    scales[op.axes[i]] = given[i];
  }
  return scales;
}

Values resize_every_axis(const Node& n) {
  Resize op = *n.as<Resize>();
  const Value x = n.input(0);
  Values lengths;
  for (const Dim& size : x.shape()) lengths.push_back(sizes(n.builder(), {size}));
  for (int64_t i = 0; i < std::ssize(op.axes); ++i) {
    lengths[op.axes[i]] = cast(slice(n.input(1), 0, i, i + 1), DType::kInt64);
  }
  op.axes = iota(0, x.rank());
  return {n.builder().add(op, x, concat(lengths, 0))};
}

/// What onnxruntime interpolates: the last two axes of a float picture or matrix.
bool is_planar(Value x, Value y) {
  if (!is_float(x.dtype()) || (x.rank() != 2 && x.rank() != 4)) return false;
  return sublist(x.shape(), 0, x.rank() - 2) == sublist(y.shape(), 0, x.rank() - 2);
}

Spelled spell(Spelling& s, const Resize& op, const Node& n) {
  const Value x = n.input(0);
  const char* grid = name_of(op.grid, s.version());
  if (s.version() < 11) return needs_opset(11, "Resize");
  if (grid == nullptr) return Objection{"Resize lacks the grid " + enum_name(op.grid)};
  Attributes attributes{{"coordinate_transformation_mode", grid}, {"mode", enum_name(op.mode)}};
  if (op.mode == Resize::Mode::kNearest) {
    attributes.push_back({"nearest_mode", name_of(op.rounding)});
  } else {
    if (!is_planar(x, n.output()))
      return Objection{"Resize interpolates only the planes of floats"};
    if (op.antialias && s.version() < 18) return needs_opset(18, "antialiasing");
    if (op.antialias) attributes.push_back({"antialias", 1});
    const bool cubic = op.mode == Resize::Mode::kCubic;
    if (cubic) attributes.push_back({"cubic_coeff_a", op.cubic_a});
    if (op.exclude_outside && (cubic || op.antialias)) attributes.push_back({"exclude_outside", 1});
  }
  const Term none = s.version() < 13 ? Term(Tensor(DType::kFloat32, {0})) : Term();
  if (n.input(2) && (op.grid != Resize::Grid::kAlignCorners || op.antialias)) {
    const auto scales = implying_scales(op, n);
    if (!scales) return Objection{"Resize takes either scales or sizes"};
    return s.call("Resize", {x, none, Tensor::vector(*scales)}, attributes);
  }
  if (op.axes != iota(0, x.rank()))
    return Objection{"Resize takes a size for each axis", resize_every_axis};
  return s.call("Resize", {x, none, none, as_int64(s, n.input(1))}, attributes);
}

Spelled spell(Spelling& s, const GridSample& op, const Node& n) {
  const int64_t rank = n.output().rank();
  const bool volume = rank == 5 && s.version() >= 20 && op.mode != Resize::Mode::kCubic;
  if (rank != 4 && !volume) return Objection{"GridSample takes pictures"};
  const std::string prefix = s.version() < 20 && op.mode != Resize::Mode::kNearest ? "bi" : "";
  return s.call("GridSample", operands_of(n),
                {{"align_corners", int64_t{op.align_corners}},
                 {"mode", prefix + enum_name(op.mode)},
                 {"padding_mode", enum_name(op.padding)}});
}

Spelled spell(Spelling& s, const DepthToSpace& op, const Node& n) {
  Attributes attributes{{"blocksize", op.block}};
  if (op.order == BlockOrder::kChannelsFirst) {
    if (s.version() < 11) return needs_opset(11, "a pixel shuffle");
    attributes.push_back({"mode", "CRD"});
  }
  return s.call("DepthToSpace", {n.input(0)}, attributes);
}

Spelled spell(Spelling& s, const SpaceToDepth& op, const Node& n) {
  if (op.order != BlockOrder::kBlocksFirst) return Objection{"SpaceToDepth puts the blocks first"};
  return s.call("SpaceToDepth", {n.input(0)}, {{"blocksize", op.block}});
}

}  // namespace

Spellers conv_spellers() {
  return {speller<Conv, spell>(),        speller<ConvTranspose, spell>(),
          speller<Pool, spell>(),        speller<Resize, spell>(),
          speller<GridSample, spell>(),  speller<DepthToSpace, spell>(),
          speller<SpaceToDepth, spell>()};
}

}  // namespace pippin::onnx
