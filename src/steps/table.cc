#include "steps/table.h"

#include "base/option.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "steps/anchors.h"
#include "steps/audio.h"
#include "steps/masks.h"
#include "steps/text.h"

namespace pippin::steps {
namespace {

constexpr int64_t kUsualBands = 80;
constexpr int64_t kUsualSamples = 480000;

namespace forward {

Values identity(const Operands& a) { return a.values; }

Values reverse_axis(const Operands& a) { return {reverse(a.x(), {a.integer("axis", -1)})}; }

/// An uneven split leaves the last part short.
Values split(const Operands& a) {
  constexpr int64_t kMostParts = 1 << 12;
  require(a.has("parts") != a.has("sizes"), "it takes either 'parts' or 'sizes'");
  const int64_t axis = a.integer("axis", -1);
  if (a.has("sizes")) {
    require(sorted(a.integers("sizes")).front() > 0, "each of 'sizes' must be at least 1");
    return pippin::split(a.x(), axis, to_dims(a.integers("sizes")));
  }
  const int64_t parts = a.count("parts");
  const Dim& total = a.x().dim(axis);
  require(parts <= kMostParts, "'parts' is more than {}", kMostParts);
  Dims lengths(parts, ceil_div(total, parts));
  lengths.back() = total - lengths.front() * (parts - 1);
  require(lengths.back().highest() > 0, "{} parts of {} leave none for the last", parts,
          lengths.front());
  return pippin::split(a.x(), axis, lengths);
}

Values squeeze(const Operands& a) {
  if (a.has("axes")) return {pippin::squeeze(a.x(), a.integers("axes"))};
  require(a.x().type().is_static(), "it cannot tell whether a free size is 1; give 'axes'");
  Ints axes = iota(0, a.x().rank());
  std::erase_if(axes, [&](int64_t axis) { return a.x().dim(axis) != 1; });
  return {pippin::squeeze(a.x(), axes)};
}

Values unsqueeze(const Operands& a) { return {pippin::unsqueeze(a.x(), a.integers("axes"))}; }

Values transpose(const Operands& a) { return {pippin::transpose(a.x(), a.integers("perm"))}; }

Values softmax(const Operands& a) { return {pippin::softmax(a.x(), a.integer("axis", -1))}; }

Values sigmoid(const Operands& a) { return {pippin::sigmoid(a.x())}; }

Values argmax(const Operands& a) {
  return {arg_max(a.x(), a.integer("axis", -1), a.flag("keepdims", false))};
}

Values topk(const Operands& a) {
  return top_k(a.x(), a.count("k"), a.integer("axis", -1), a.flag("largest", true));
}

Values cast(const Operands& a) {
  if (a.has("from")) require(a.x().dtype() == a.dtype("from"), "expects {}", a.dtype("from"));
  return {pippin::cast(a.x(), a.dtype("to"))};
}

Values resize(const Operands& a) {
  const ResizePolicy usual =
      a.numbers("size").size() == 1 ? ResizePolicy::kCover : ResizePolicy::kStretch;
  return {steps::resize(a.x(), a.size("size"), a.choice<ResizePolicy>("policy", usual),
                        a.choice<Resize::Mode>("filter", Resize::Mode::kLinear),
                        a.flag("antialias", false))};
}

Values center_crop(const Operands& a) { return {steps::center_crop(a.x(), a.size("size"))}; }

Values letter_box(const Operands& a) {
  return {steps::letter_box(a.x(), a.size("size"), a.number("fill", 0))};
}

Values normalize(const Operands& a) {
  return {steps::normalize(a.x(), a.numbers("mean"), a.numbers("std"))};
}

Values rgb_to_ycbcr(const Operands& a) { return steps::rgb_to_ycbcr(a.x()); }

Values ycbcr_to_rgb(const Operands& a) {
  return {steps::ycbcr_to_rgb(a.values[0], a.values[1], a.values[2])};
}

Values split_boxes(const Operands& a) {
  return steps::split_boxes(a.x(), a.flag("objectness", false));
}

Values convert_boxes(const Operands& a) {
  return {steps::convert_boxes(a.x(), a.choice<BoxFormat>("from"),
                               a.choice<BoxFormat>("to", BoxFormat::kXyxy))};
}

Values nms(const Operands& a) {
  constexpr int64_t kMostBoxes = 1 << 16;
  Suppression settings{a.number("iou", 0.45), a.number("score", 0.25), a.count("max_boxes", 100)};
  require(settings.max_boxes <= kMostBoxes, "'max_boxes' is more than {}", kMostBoxes);
  if (a.has("background")) settings.background = a.integer("background");
  settings.best_class = a.flag("best_class", false);
  settings.blends = a.flag("blend", false);
  return steps::nms(a.values[0], a.values[1], settings, sublist(a.values, 2));
}

const Dims& picture_of(const Operands& a) {
  require(!a.picture.empty(), "the model has no picture; say which input is one with {}",
          Option{"role", "image", "NAME"});
  return a.picture;
}

/// Without steps before the model, its own picture is the one that was given.
std::vector<Reframing> history_of(const Operands& a) {
  if (!a.history.empty() || a.picture.empty()) return a.history;
  return {{Reframing::Kind::kNone, a.picture, a.picture}};
}

Values scale_boxes(const Operands& a) {
  return {steps::scale_boxes(a.x(), history_of(a), a.flag("normalized", false))};
}

enum class PointOrder : uint8_t { kXy, kYx };

Values scale_points(const Operands& a) {
  Value points = a.x();
  if (a.choice<PointOrder>("order", PointOrder::kXy) == PointOrder::kYx)
    points = gather(points, chain({1, 0}, iota(2, points.dim(-1).value())), -1);
  return {steps::scale_points(points, history_of(a), a.flag("normalized", false))};
}

Values split_keypoints(const Operands& a) {
  const int64_t numbers = a.count("numbers", 3);
  const int64_t width = a.x().dim(-1).value();
  require(width % numbers == 0, "{} numbers are no whole points of {}", width, numbers);
  return {split_axis(a.x(), a.x().rank() - 1, {width / numbers, numbers})};
}

Values anchors(const Operands& a) {
  const Size picture{picture_of(a)[0].value(), picture_of(a)[1].value()};
  return {add_anchors(a.x(), {picture, a.integers("strides"), a.integers("per_cell")})};
}

Values threshold(const Operands& a) {
  return {select(greater(a.x(), a.number("score", 0.5)), a.x(), 0)};
}

/// The boxes pass by.
Values instance_masks(const Operands& a) {
  return {steps::instance_masks(a.values[0], a.values[1], a.values[2], picture_of(a)), a.values[2]};
}

Values add_background(const Operands& a) {
  return {steps::add_background(a.x(), a.integer("axis", 1))};
}

Values ctc_greedy(const Operands& a) { return steps::ctc_greedy(a.x(), a.integer("blank", 0)); }

Values log_mel(const Operands& a) { return {steps::log_mel(a.x(), a.count("bands", kUsualBands))}; }

/// Null if the model has none. The user's word comes first.
Value only_mask(std::vector<std::pair<Port, Value>> masks) {
  const auto is_guessed = [](const auto& mask) { return mask.first.info.origin != Origin::kUser; };
  if (!std::ranges::all_of(masks, is_guessed)) std::erase_if(masks, is_guessed);
  if (masks.size() > 1)
    fail("both '{}' and '{}' could be the mask; say which with {}", masks[0].first.name,
         masks[1].first.name, Option{"role", "mask", "NAME"});
  return masks.empty() ? Value() : masks.front().second;
}

Values first_token(const Operands& a) { return {steps::first_token(a.x(), only_mask(a.masks))}; }

Values last_token(const Operands& a) { return {steps::last_token(a.x(), only_mask(a.masks))}; }

/// Each position's share is found first, so that no sum can overflow.
Values mean_pool(const Operands& a) {
  require(a.x().rank() == 3, "it takes [batch, positions, features]");
  const Value mask = only_mask(a.masks);
  if (!mask) return {reduce_mean(a.x(), {1})};
  const Value counted = unsqueeze(pippin::cast(mask, a.x().dtype()), {2});
  const Value shares = counted / maximum(reduce_sum(counted, {1}, kKeepDims), 1);
  return {reduce_sum(a.x() * shares, {1})};
}

Values l2_normalize(const Operands& a) {
  const Value length = sqrt(reduce_sum(square(a.x()), {a.integer("axis", -1)}, kKeepDims));
  return {a.x() / select(greater(length, 0), length, 1)};
}

/// For a step without parameters.
template <Value (*kStep)(Value)>
Values plain(const Operands& a) {
  return {kStep(a.x())};
}

}  // namespace forward

namespace backward {

using Name = std::string;

Dims picture_shape(const Type& type) {
  require(type.rank() >= 3, "it gives a picture, but {} is needed", type);
  return type.shape();
}

Type same(const Arguments& /*a*/, const Type& result, const Name& /*input*/) { return result; }

template <DType kDType>
Type of_dtype(const Arguments& /*a*/, const Type& result, const Name& /*input*/) {
  return result.with_dtype(kDType);
}

Type cast(const Arguments& a, const Type& result, const Name& /*input*/) {
  return result.with_dtype(a.dtype("from"));
}

Type unsqueeze(const Arguments& a, const Type& result, const Name& /*input*/) {
  const Ints added = resolve_axes(a.integers("axes"), result.rank());
  return result.with_shape(pick(result.shape(), other_axes(added, result.rank())));
}

Type transpose(const Arguments& a, const Type& result, const Name& /*input*/) {
  const Ints perm = resolve_axes(a.integers("perm"), result.rank());
  require(sorted(perm) == iota(0, result.rank()), "{} does not permute the axes of {}", perm,
          result);
  return result.with_shape(pick(result.shape(), inverse_permutation(perm)));
}

Type any_size(const Arguments& /*a*/, const Type& result, const Name& input) {
  const Dims leading = sublist(picture_shape(result), 0, result.rank() - 2);
  return result.with_shape(
      chain(leading, {Dim::symbol(input + "_height"), Dim::symbol(input + "_width")}));
}

/// Moves the last three axes `kPlaces` to the left, in a circle.
template <int kPositions>
Type rotated(const Arguments& /*a*/, const Type& result, const Name& /*input*/) {
  Dims shape = picture_shape(result);
  std::rotate(shape.end() - 3, shape.end() - 3 + kPositions, shape.end());
  return result.with_shape(shape);
}

Type in_colour(const Arguments& /*a*/, const Type& result, const Name& /*input*/) {
  Dims shape = picture_shape(result);
  shape[shape.size() - 3] = 3;
  return result.with_shape(shape);
}

Type sound(const Arguments& a, const Type& result, const Name& /*input*/) {
  require(result.rank() == 3, "it gives [batch, bands, frames], but {} is needed", result);
  return result.with_shape({result.shape()[0], a.count("samples", kUsualSamples)});
}

}  // namespace backward

const std::vector<Kind>& kinds() {
  using enum Reframing::Kind;
  using forward::plain;
  static const std::vector<Kind> table = {
      {"identity", {}, forward::identity, backward::same, {}, Kind::kAnyNumber},
      {"reverse_axis", {"axis"}, forward::reverse_axis, backward::same},
      {"split", {"parts", "axis", "sizes"}, forward::split},
      {"squeeze", {"axes"}, forward::squeeze},
      {"unsqueeze", {"axes"}, forward::unsqueeze, backward::unsqueeze},
      {"transpose", {"perm"}, forward::transpose, backward::transpose},
      {"softmax", {"axis"}, forward::softmax, backward::same, {"probabilities"}},
      {"sigmoid", {}, forward::sigmoid, backward::same, {"probabilities"}},
      {"argmax", {"axis", "keepdims"}, forward::argmax, nullptr, {"index"}},
      {"topk", {"k", "axis", "largest"}, forward::topk, nullptr, {"values", "indices"}},
      {"cast", {"to", "from"}, forward::cast, backward::cast},

      {"resize",
       {"size", "policy", "filter", "antialias"},
       forward::resize,
       backward::any_size,
       {},
       1,
       kResize},
      {"center_crop", {"size"}, forward::center_crop, backward::any_size, {}, 1, kCenterCrop},
      {"letter_box", {"size", "fill"}, forward::letter_box, backward::any_size, {}, 1, kLetterBox},
      {"bytes_to_float", {}, plain<bytes_to_float>, backward::of_dtype<DType::kUInt8>},
      {"float_to_bytes", {}, plain<float_to_bytes>, backward::of_dtype<DType::kFloat32>},
      {"normalize", {"mean", "std"}, forward::normalize, backward::same},
      {"to_channels_first", {}, plain<to_channels_first>, backward::rotated<1>},
      {"to_channels_last", {}, plain<to_channels_last>, backward::rotated<2>},
      {"grayscale", {}, plain<grayscale>, backward::in_colour},
      {"rgb_to_ycbcr", {}, forward::rgb_to_ycbcr, nullptr, {"y", "cb", "cr"}},
      {"ycbcr_to_rgb", {}, forward::ycbcr_to_rgb, nullptr, {"picture"}, 3},

      {"split_boxes", {"objectness"}, forward::split_boxes, nullptr, {"boxes", "scores"}},
      {"convert_boxes", {"from", "to"}, forward::convert_boxes, backward::same, {"boxes"}},
      {"anchors", {"strides", "per_cell"}, forward::anchors},
      {"threshold", {"score"}, forward::threshold},
      {.name = "nms",
       .parameters = {"iou", "score", "max_boxes", "background", "best_class", "blend"},
       .apply = forward::nms,
       .results = {"boxes", "scores", "classes", "count"},
       .input_count = 2,
       .takes_more = true},
      {.name = "scale_boxes",
       .parameters = {"normalized"},
       .apply = forward::scale_boxes,
       .results = {"boxes"},
       .meaning = Meaning::kBoxes},
      {"split_keypoints", {"numbers"}, forward::split_keypoints, nullptr, {"keypoints"}},
      {.name = "scale_points",
       .parameters = {"normalized", "order"},
       .apply = forward::scale_points,
       .results = {"keypoints"},
       .meaning = Meaning::kKeypoints},
      {"instance_masks", {}, forward::instance_masks, nullptr, {"masks", "boxes"}, 3},
      {"add_background", {"axis"}, forward::add_background},

      {.name = "ctc_greedy",
       .parameters = {"blank"},
       .apply = forward::ctc_greedy,
       .results = {"tokens", "count"},
       .meaning = Meaning::kTokens},
      {"first_token", {}, forward::first_token, nullptr, {"embedding"}},
      {"last_token", {}, forward::last_token, nullptr, {"embedding"}},
      {"log_mel", {"bands", "samples"}, forward::log_mel, backward::sound},
      {"standardize", {}, plain<standardize>, backward::same},
      {"mean_pool", {}, forward::mean_pool, nullptr, {"embedding"}},
      {"l2_normalize", {"axis"}, forward::l2_normalize, backward::same},
  };
  return table;
}

}  // namespace

const Kind& kind_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Kind& kind : kinds()) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  fail("there is no such step; the steps are {}", join(names));
}

}  // namespace pippin::steps
