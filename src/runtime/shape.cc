#include "ops/shape.h"

#include "ops/bits.h"
#include "ops/sizes.h"
#include "runtime/arithmetic.h"
#include "runtime/kernel.h"
#include "runtime/strided.h"

namespace pippin {
namespace {

template <class AnyReshape>
Tensor run_reshape(const AnyReshape& /*op*/, const Call& call) {
  return call[0].reshaped(call.shape());
}

Tensor run_shape_of(const ShapeOf& /*op*/, const Call& call) {
  return Tensor::vector(call[0].shape());
}

Tensor run_range(const Range& /*op*/, const Call& call) {
  return with_ring_type(call.dtype(), [&]<class T>(T) {
    const T start = call[0].to_vector<T>().front();
    const T step = call[2].to_vector<T>().front();
    Tensor result(dtype_of<T>(), call.shape());
    T* out = result.mutable_data<T>();
    for (int64_t i = 0; i < result.size(); ++i) out[i] = start + static_cast<T>(i) * step;
    return result;
  });
}

Tensor run_transpose(const Transpose& op, const Call& call) { return permuted(call[0], op.perm); }

/// From dense rows of `length` bytes to rows that are `pitch` apart.
void copy_rows(const std::byte* in, int64_t rows, int64_t length, std::byte* out, int64_t pitch) {
  const auto copy_as = [&](auto size) {
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(in + row * size, int64_t{size}, out + row * pitch);
  };
  // With a length that is a constant, each copy is one move and no call.
  if (length == 4) return copy_as(std::integral_constant<int64_t, 4>());
  if (length == 8) return copy_as(std::integral_constant<int64_t, 8>());
  copy_as(length);
}

Tensor run_concat(const Concat& op, const Call& call) {
  const int64_t rows = Around(call.shape(), op.axis).outer;
  if (rows == 1) {  // A loop that keeps appending does so in place.
    Tensor result = call.first_input_as(call.shape());
    std::byte* out = result.mutable_bytes().data() + call[0].bytes().size();
    for (const Tensor& part : std::span(call.inputs).subspan(1))
      out = std::copy_n(part.bytes().data(), part.bytes().size(), out);
    return result;
  }
  Tensor result(call.dtype(), call.shape());
  const int64_t row_bytes = std::ssize(result.bytes()) / rows;
  const int64_t band = std::max<int64_t>(16384 / row_bytes, 1);  // So many rows stay in cache.
  parallel_for(rows, row_bytes / 4, [&](int64_t first, int64_t last) {
    for (int64_t top = first; top < last; top += band) {
      std::byte* out = result.mutable_data<std::byte>();
      for (const Tensor& part : call.inputs) {
        const int64_t length = std::ssize(part.bytes()) / rows;
        copy_rows(part.data<std::byte>() + top * length, std::min(band, last - top), length,
                  out + top * row_bytes, row_bytes);
        out += length;
      }
    }
  });
  return result;
}

Tensors run_split(const Split& op, const Call& call) {
  const Ints strides = strides_of(call[0].shape());
  Tensors parts;
  int64_t start = 0;
  for (const int64_t size : op.sizes) {
    parts.push_back(
        strided_copy(call[0], call.shape(parts.size()), strides, start * strides[op.axis]));
    start += size;
  }
  return parts;
}

Tensor run_slice(const Slice& op, const Call& call) {
  const Tensor& x = call[0];
  const Ints starts = call[1].to_ints();
  const Ints ends = call[2].to_ints();
  Shape shape = x.shape();
  Ints strides = strides_of(shape);
  int64_t offset = 0;
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const int64_t axis = op.axes[i];
    const Slice::Span span = Slice::span(starts[i], ends[i], op.steps[i], x.dim(axis)).value();
    shape[axis] = span.count.value();
    offset += span.first.value() * strides[axis];
    if (shape[axis] > 1) strides[axis] *= op.steps[i];
  }
  return strided_copy(x, shape, strides, offset);
}

Tensor run_expand(const Expand& /*op*/, const Call& call) {
  return strided_copy(call[0], call.shape(), broadcast_strides(call[0].shape(), call.shape()));
}

Tensor run_tile(const Tile& /*op*/, const Call& call) {
  const Tensor& x = call[0];
  const Shape tiled = call.shape();
  const Ints dense = strides_of(x.shape());
  Shape shape;
  Ints strides;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    shape.insert(shape.end(), {tiled[axis] / x.dim(axis), x.dim(axis)});
    strides.insert(strides.end(), {0, dense[axis]});
  }
  return strided_copy(x, shape, strides).reshaped(tiled);
}

/// Where each position of a padded axis takes its element from, or -1 for the fill value.
Ints pad_sources(Pad::Mode mode, int64_t size, int64_t before, int64_t after) {
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = size - first + std::min<int64_t>(after, 0);
  require(kept > 0 || mode == Pad::Mode::kConstant, "cannot pad an empty axis from itself");
  const auto wrapped = [](int64_t index, int64_t period) {
    return (index % period + period) % period;
  };
  Ints sources;
  for (int64_t index = -before - first; index < size + after - first; ++index) {
    const int64_t mirror = std::max<int64_t>(2 * kept - 2, 1);
    int64_t source = 0;
    switch (mode) {
      case Pad::Mode::kConstant: source = 0 <= index && index < kept ? index : -1 - first; break;
      case Pad::Mode::kEdge: source = std::clamp<int64_t>(index, 0, kept - 1); break;
      case Pad::Mode::kWrap: source = wrapped(index, kept); break;
      case Pad::Mode::kReflect:
        source = std::min(wrapped(index, mirror), wrapped(-index, mirror));
        break;
      default: source = std::min(wrapped(index, 2 * kept), wrapped(-1 - index, 2 * kept));
    }
    sources.push_back(first + source);
  }
  return sources;
}

/// A piece of a padded line: `count` elements from `source` on, or of the fill value if that is -1.
struct PadPiece {
  int64_t source;
  int64_t count;
};

/// For an axis whose every position has `inner` elements.
std::vector<PadPiece> pad_pieces(const Ints& sources, int64_t inner) {
  std::vector<PadPiece> pieces;
  for (size_t i = 0; i < sources.size(); ++i) {
    const bool fills = sources[i] < 0;
    const bool continues =
        i > 0 && (fills ? sources[i - 1] < 0 : sources[i] > 0 && sources[i - 1] == sources[i] - 1);
    if (!continues) pieces.push_back({fills ? -1 : sources[i] * inner, 0});
    pieces.back().count += inner;
  }
  return pieces;
}

// A line runs from the last axis that is padded to the end.
Tensor run_pad(const Pad& op, const Call& call) {
  const Tensor& x = call[0];
  const Ints pads = call[1].to_ints();
  Ints padded = iota(0, x.rank());
  std::erase_if(padded,
                [&](int64_t axis) { return pads[axis] == 0 && pads[x.rank() + axis] == 0; });
  if (padded.empty()) return x;
  const Tensor fill = call[2] ? call[2] : Tensor::zeros(x.dtype(), {});
  Tensor result(x.dtype(), call.shape());
  std::vector<Ints> sources;
  for (int64_t axis = padded.front(); axis <= padded.back(); ++axis)
    sources.push_back(pad_sources(op.mode, x.dim(axis), pads[axis], pads[x.rank() + axis]));
  const Ints strides = strides_of(x.shape());
  const std::vector<PadPiece> pieces = pad_pieces(sources.back(), strides[padded.back()]);
  const int64_t width = std::ssize(sources.back()) * strides[padded.back()];
  const int64_t block = strides[padded.front()] * x.dim(padded.front());
  const auto source_of = [&](int64_t line) -> int64_t {
    int64_t offset = 0;
    for (int64_t axis = padded.back() - 1; axis >= padded.front(); line /= result.dim(axis--)) {
      const int64_t source = sources[axis - padded.front()][line % result.dim(axis)];
      if (source < 0) return -1;
      offset += source * strides[axis];
    }
    return offset + line * block;
  };
  with_word_type(x.dtype(), [&]<class Word>(Word) {
    const Word filler = *fill.data<Word>();
    parallel_for(result.size() / width, width + 16, [&](int64_t first, int64_t last) {
      Word* out = result.mutable_data<Word>() + first * width;
      std::fill_n(out, op.mode == Pad::Mode::kConstant ? (last - first) * width : 0, filler);
      for (int64_t line = first; line < last; ++line) {
        const int64_t start = source_of(line);
        for (const auto [source, count] : pieces) {
          if (start >= 0 && source >= 0) std::copy_n(x.data<Word>() + start + source, count, out);
          out += count;
        }
      }
    });
  });
  return result;
}

Tensor run_bit_cast(const BitCast& op, const Call& call) {
  return Tensor::from_bytes(op.to, call[0].shape(), call[0].bytes());
}

}  // namespace

void add_shape_kernels(KernelTable& table) {
  table.add(run_bit_cast);
  table.add(run_reshape<Reshape>);
  table.add(run_reshape<Squeeze>);
  table.add(run_reshape<Unsqueeze>);
  table.add(run_shape_of);
  table.add(run_range);
  table.add(run_transpose);
  table.add(run_concat);
  table.add(run_split);
  table.add(run_slice);
  table.add(run_expand);
  table.add(run_tile);
  table.add(run_pad);
}

}  // namespace pippin
