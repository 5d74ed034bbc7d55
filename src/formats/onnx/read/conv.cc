#include "ops/conv.h"

#include <cmath>

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };

/// The attributes that all sliding windows share.
struct Window {
  Window(OnnxNode& n, Ints kernel_shape)
      : kernel(std::move(kernel_shape)),
        strides(n.ints("strides", Ints(kernel.size(), 1))),
        dilations(n.ints("dilations", Ints(kernel.size(), 1))),
        given_pads(n.ints("pads", Ints(2 * kernel.size()))),
        auto_pad(n.choice<AutoPad>("auto_pad", "NOTSET",
                                   {{"NOTSET", AutoPad::kNotSet},
                                    {"", AutoPad::kNotSet},
                                    {"VALID", AutoPad::kValid},
                                    {"SAME_UPPER", AutoPad::kSameUpper},
                                    {"SAME_LOWER", AutoPad::kSameLower}})) {
    require(strides.size() == kernel.size() && dilations.size() == kernel.size() &&
                given_pads.size() == 2 * kernel.size(),
            "strides {}, dilations {} and pads {} do not suit a kernel {}", strides, dilations,
            given_pads, kernel);
  }

  int64_t spatial() const { return std::ssize(kernel); }
  bool is_same() const { return auto_pad >= AutoPad::kSameUpper; }
  Dim extent(int64_t i) const { return (Dim(kernel[i]) - 1) * dilations[i] + 1; }

  Dims pads(Value x) const {
    if (!is_same())
      return auto_pad == AutoPad::kValid ? Dims(given_pads.size()) : to_dims(given_pads);
    return same_pads(
        x, kernel, strides, dilations,
        auto_pad == AutoPad::kSameUpper ? SamePadding::kMoreAfter : SamePadding::kMoreBefore);
  }

  Pool pool_op(Pool::Kind kind, bool count_pads = false) const {
    return {kind, kernel, strides, dilations, {}, count_pads};
  }

  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints given_pads;
  AutoPad auto_pad;
};

Window filter_window(OnnxNode& n, Value weight) {
  const Ints kernel = to_ints(sublist(weight.shape(), 2));
  require(n.ints("kernel_shape", kernel) == kernel, "kernel_shape does not suit weights {}",
          weight.type());
  return {n, kernel};
}

Results conv_op(OnnxNode& n) { return convolve(n, n[0], n[1], n[2]); }

Results fused_conv(OnnxNode& n) {
  return fused_activation(n.text("activation", ""),
                          add_if_given(convolve(n, n[0], n[1], n[2]), n[3]),
                          n.reals("activation_params"));
}

Results channels_last_conv(OnnxNode& n) {
  const Value x = move_axis(n[0], -1, 1);
  return move_axis(convolve(n, x, move_axis(n[1], -1, 1), n[2]), 1, -1);
}

Results conv_transpose(OnnxNode& n) {
  const Value x = n[0];
  const Window window = filter_window(n, n[1]);
  const int64_t spatial = window.spatial();
  const Ints extra = n.ints("output_padding", Ints(spatial));
  Ints wanted = n.ints("output_shape", Ints());
  if (std::ssize(wanted) == spatial + 2) wanted = sublist(wanted, 2);
  require(std::ssize(extra) == spatial && (wanted.empty() || std::ssize(wanted) == spatial),
          "output_padding or output_shape does not suit {}", x.type());
  Dims pads = window.is_same() ? Dims(2 * spatial) : window.pads(x);
  for (int64_t i = 0; i < spatial; ++i) {
    if (window.is_same() || !wanted.empty()) {
      const Dim whole = (x.dim(i + 2) - 1) * window.strides[i] + window.extent(i) + extra[i];
      const Dim excess = whole - (wanted.empty() ? x.dim(i + 2) * window.strides[i] : wanted[i]);
      refuse_unless(
          wanted.empty() || excess.highest() > -std::max<int64_t>(window.strides[i], 2),
          "output_shape {} is more than {} can fill, and runtimes differ on where the rest goes",
          wanted, x.type());
      const Dim cropped = max(excess, 0);
      pads[i] =
          window.auto_pad == AutoPad::kSameUpper ? floor_div(cropped, 2) : ceil_div(cropped, 2);
      pads[spatial + i] = excess - pads[i];
    }
    pads[spatial + i] = pads[spatial + i] - extra[i];
  }
  const ConvTranspose op{window.strides, window.dilations, to_ints(pads), n.integer("group", 1)};
  return n.builder().add(op, x, n[1], n[2]);
}

/// The position of each element of x in the flat tensor, with the spatial axes in either order.
Value flat_positions(Value x, bool column_major) {
  Ints perm = iota(0, x.rank());
  if (column_major) std::reverse(perm.begin() + 2, perm.end());
  return transpose(reshape(arange(x.builder(), x.size()), pick(x.shape(), perm)), perm);
}

Results max_pool(OnnxNode& n) {
  Builder& b = n.builder();
  const Value x = n[0];
  const Window window(n, n.ints("kernel_shape"));
  const bool column_major = n.flag("storage_order");
  const Dims pads = window.pads(x);
  const Value y =
      pool(window.pool_op(Pool::Kind::kMax), pads, x, n.flag("ceil_mode") && !window.is_same());
  if (!n.wants(1)) return y;

  // The position is that of the first position in each window that holds the maximum.
  Dims reach = pads;
  for (int64_t i = 0; i < window.spatial(); ++i) {
    const Dim end = (y.dim(i + 2) - 1) * window.strides[i] + window.extent(i);
    reach[window.spatial() + i] = max(end - x.dim(i + 2) - pads[i], 0);
  }
  const auto views = [&](Value data, Value fill) {
    return window_views(pad_spatial(data, reach, fill), window.kernel, window.strides,
                        window.dilations);
  };
  const Values values = views(x, {});
  const Values indices = views(flat_positions(x, column_major), b.scalar(-1, DType::kInt64));
  Value position = indices.back();
  for (int64_t i = std::ssize(values) - 2; i >= 0; --i) {
    position = select(equal(values[i], y) & greater_equal(indices[i], 0), indices[i], position);
  }
  return {y, position};
}

Results average_pool_op(OnnxNode& n) { return average_pool(n, n[0]); }

double norm_order(OnnxNode& n) {
  return n.opset() < 2 ? n.real("p", 2) : static_cast<double>(n.integer("p", 2));
}

Results lp_pool(OnnxNode& n) {
  const Value x = n[0];
  const Window window(n, n.ints("kernel_shape"));
  const double p = norm_order(n);
  const bool ceil_mode = n.flag("ceil_mode") && !window.is_same();
  const Pool average = window.pool_op(Pool::Kind::kAverage, /*count_pads=*/true);
  Dims pads = window.pads(x);
  // A partial window must be divided like a whole one, so its overhang becomes padding.
  const Dims counts = pool(average, pads, x, ceil_mode).shape();
  for (int64_t i = 0; i < window.spatial() && ceil_mode; ++i) {
    const Dim end = (counts[i + 2] - 1) * window.strides[i] + window.extent(i);
    pads[window.spatial() + i] = max(end - x.dim(i + 2) - pads[i], 0);
  }
  return power(pool(average, pads, power(abs(x), p)) * element_count(window.kernel), 1 / p);
}

template <Reduce::Kind kKind>
Results global_pool(OnnxNode& n) {
  return reduce(kKind, n[0], iota(2, n[0].rank()), kKeepDims);
}

Results global_lp_pool(OnnxNode& n) {
  const double p = norm_order(n);
  return power(reduce_sum(power(abs(n[0]), p), iota(2, n[0].rank()), kKeepDims), 1 / p);
}

Results max_unpool(OnnxNode& n) {
  Builder& b = n.builder();
  const Value x = n[0];
  const Window window(n, n.ints("kernel_shape"));
  Dims shape = sublist(x.shape(), 0, 2);
  for (int64_t i = 0; i < window.spatial(); ++i) {
    shape.push_back((x.dim(i + 2) - 1) * window.strides[i] + window.kernel[i] -
                    window.given_pads[i] - window.given_pads[window.spatial() + i]);
  }
  const Value wanted = n[2] ? n[2] : sizes(b, shape);
  const Value zeros = b.add(Expand{}, b.scalar(0, x.dtype()), wanted);
  const Value flat =
      b.add(ScatterElements{.axis = 0, .wraps = false}, flatten(zeros), flatten(n[1]), flatten(x));
  return b.add(Reshape{}, flat, wanted);
}

Results channels_last_max_pool(OnnxNode& n) {
  const Value x = move_axis(n[0], -1, 1);
  const Window window(n, n.ints("kernel_shape"));
  const bool ceil_mode = n.flag("ceil_mode") && !window.is_same();
  return move_axis(pool(window.pool_op(Pool::Kind::kMax), window.pads(x), x, ceil_mode), 1, -1);
}

// Each position of a block is a channel of a transposed convolution whose filter puts it there.
Results col2im(OnnxNode& n) {
  Builder& b = n.builder();
  const Value x = n[0];
  const Dims image = held_sizes(n[1]);
  refuse_unless(is_in_scope(b, product(image)), "image_shape is computed at run time");
  const Window window(n, n[2].ints("block_shape"));
  require(image.size() == window.kernel.size(), "image_shape does not suit block_shape");
  const int64_t taps = element_count(window.kernel);
  ConvTranspose op{window.strides, window.dilations, window.given_pads};
  Dims counts;
  for (int64_t i = 0; i < window.spatial(); ++i) {
    int64_t& crop = op.pads[window.spatial() + i];
    const Dim spare = image[i] + op.pads[i] + crop - window.extent(i);
    counts.push_back(floor_div(spare, op.strides[i]) + 1);
    // Positions that no block reaches. Where their number is not fixed, the most are made and cut.
    const Dim unreached = spare - (counts.back() - 1) * op.strides[i];
    crop -= unreached.is_static() ? unreached.value() : op.strides[i] - 1;
  }
  const Value identity = cast(one_hot(arange(b, taps), size_value(b, taps), 1), x.dtype());
  const Dim channels = floor_div(x.dim(1), taps);
  Value planes = b.add(op, reshape(x, chain({x.dim(0) * channels, taps}, counts)),
                       reshape(identity, chain({taps, 1}, to_dims(window.kernel))));
  for (int64_t i = 0; i < window.spatial(); ++i) planes = slice(planes, i + 2, 0, image[i]);
  return reshape(planes, chain({x.dim(0), channels}, image));
}

Results deform_conv(OnnxNode& n) {
  Builder& b = n.builder();
  const Value x = n[0];
  const Value weight = n[1];
  const Window window = filter_window(n, weight);
  const int64_t spatial = window.spatial();
  const int64_t taps = element_count(window.kernel);
  const int64_t groups = n.integer("group", 1);
  const int64_t offset_groups = n.integer("offset_group", 1);
  const Dims counts = sublist(n[2].shape(), 2);
  require(std::ssize(counts) == spatial, "offsets {} do not suit {}", n[2].type(), x.type());
  const Dim planes = x.dim(0) * offset_groups;
  const Dim indices = product(counts);
  const Value offsets = reshape(n[2], {planes, taps, spatial, indices});

  // Each axis's number among row-major positions, times a step.
  const auto coordinate = [&](const Dims& shape, int64_t axis, int64_t step) {
    return flatten(expand(along(arange(b, shape[axis], x.dtype()) * step, axis, spatial), shape));
  };
  Values grid;
  for (int64_t i = spatial - 1; i >= 0; --i) {
    const Value regular =
        unsqueeze(coordinate(to_dims(window.kernel), i, window.dilations[i]), {1}) +
        coordinate(counts, i, window.strides[i]) - window.given_pads[i];
    grid.push_back(
        (2 * (regular + take(offsets, 2, i)) + 1) / size_value(b, x.dim(i + 2), x.dtype()) - 1);
  }
  const Value pictures =
      reshape(x, chain({planes, floor_div(x.dim(1), offset_groups)}, sublist(x.shape(), 2)));
  const Value points =
      reshape(stack(grid, -1), chain({planes, indices * taps}, Dims(spatial - 1, 1), {spatial}));
  Value samples = merge_axes(b.add(GridSample{}, pictures, points), 2, x.rank());
  if (n[4]) samples = samples * reshape(n[4], {planes, 1, indices * taps});
  const Dim depth = weight.dim(1) * taps;
  const Value y = matmul(reshape(weight, {groups, floor_div(weight.dim(0), groups), depth}),
                         reshape(samples, {x.dim(0), groups, depth, indices}));
  return add_if_given(reshape(y, chain({x.dim(0), weight.dim(0)}, counts)),
                      along(n[3], 1, x.rank()));
}

}  // namespace

Value convolve(OnnxNode& n, Value x, Value weight, Value bias) {
  const Window window = filter_window(n, weight);
  return conv({window.strides, window.dilations, {}, n.integer("group", 1)}, window.pads(x), x,
              weight, bias);
}

Value average_pool(OnnxNode& n, Value x) {
  const Window window(n, n.ints("kernel_shape"));
  return pool(window.pool_op(Pool::Kind::kAverage, n.flag("count_include_pad")), window.pads(x), x,
              n.flag("ceil_mode") && !window.is_same());
}

Importers conv_importers() {
  return {
      {"AveragePool", 1, average_pool_op},
      {"Col2Im", 18, col2im},
      {"Conv", 1, conv_op},
      {"ConvTranspose", 1, conv_transpose},
      {"DeformConv", 19, deform_conv},
      {"GlobalAveragePool", 1, global_pool<Reduce::Kind::kMean>},
      {"GlobalLpPool", 1, global_lp_pool},
      {"GlobalMaxPool", 1, global_pool<Reduce::Kind::kMax>},
      {"LpPool", 1, lp_pool},
      {"MaxPool", 1, max_pool},
      {"MaxUnpool", 9, max_unpool},
      {"com.microsoft.NhwcConv", 1, channels_last_conv},
      {"com.microsoft.NhwcMaxPool", 1, channels_last_max_pool},
      {"com.microsoft.FusedConv", 1, fused_conv},
  };
}

}  // namespace pippin::onnx
