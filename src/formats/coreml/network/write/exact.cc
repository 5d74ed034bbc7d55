// From iOS 13 on, a blob may have any rank from 1 to 5.
#include "base/lists.h"
#include "formats/coreml/network/write/emitter.h"

namespace pippin::coreml::nn {
namespace {

using wire::Writer;

/// The axes of size 1 that `longer` has beyond those of `shorter`, if that is all it has.
std::optional<Ints> extra_axes(const Dims& shorter, const Dims& longer) {
  for (const Frame& frame : all_frames(std::ssize(shorter), std::ssize(longer))) {
    if (frame.embed(shorter) == longer) return other_axes(frame.positions, frame.rank);
  }
  return std::nullopt;
}

class ExactEmitter : public Emitter {
 public:
  using Emitter::Emitter;

  Frame usual_frame(const Dims& shape, Value /*peer*/) override {
    return {iota(0, std::ssize(shape)), std::max<int64_t>(std::ssize(shape), 1)};
  }

  Dims leading(Value /*x*/, const Dim& count) override { return {count}; }

 private:
  const Lowerings& lowerings() const override {
    static const Lowerings all =
        chain(chain(classic_arithmetic(), classic_learned(), classic_shapes()), nd_arithmetic(),
              nd_shapes());
    return all;
  }

  Blob reshaped(const Blob& blob, const Dims& shape) override {
    if (blob.shape == shape) return blob;
    if (const auto axes = extra_axes(blob.shape, shape))
      return add({"expandDims", Writer().integers(pb::expand_dims::kAxes, *axes)}, {blob}, shape);
    if (const auto axes = extra_axes(shape, blob.shape))
      return add({"squeeze", Writer().integers(pb::squeeze::kAxes, *axes)}, {blob}, shape);
    if (is_plain(shape)) {
      Ints sizes;
      for (const Dim& size : shape) sizes.push_back(size.is_static() ? size.value() : -1);
      return add({"reshapeStatic", Writer().integers(pb::reshape_static::kTargetShape, sizes)},
                 {blob}, shape);
    }
    Dims core = shape;
    std::erase(core, 1);
    refuse_unless(extra_axes(core, blob.shape), "no layer reshapes {} to {}", blob.shape, shape);
    return reshaped(reshaped(blob, core), shape);
  }

  Blob loaded(const Writer& data, const Shape& shape) override {
    namespace f = pb::load_constant_nd;
    return add({"loadConstantND", Writer().integers(f::kShape, shape).message(f::kData, data)}, {},
               to_dims(shape));
  }
};

}  // namespace

std::unique_ptr<Emitter> exact_emitter(const Emitter::Settings& settings) {
  return std::make_unique<ExactEmitter>(settings);
}

}  // namespace pippin::coreml::nn
