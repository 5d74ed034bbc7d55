#include "formats/coreml/container/features.h"

#include <array>

#include "base/lists.h"
#include "formats/coreml/container/schema.h"
#include "formats/coreml/container/versions.h"
#include "ir/trial.h"

namespace pippin::coreml {
namespace {

using namespace proto;
using Role = Port::Role;
using wire::Message;
using wire::Writer;

constexpr int64_t kNoUpperBound = -1;
constexpr size_t kMostListedShapes = 128;

struct ArrayType {
  int code;
  DType dtype;
  int since;
};
constexpr auto kArrayTypes = std::to_array<ArrayType>({
    {65568, DType::kFloat32, kIos11},
    {65600, DType::kFloat64, kIos11},
    {131104, DType::kInt32, kIos11},
    {65552, DType::kFloat16, kIos16},
    {131080, DType::kInt8, kIos26},
});

struct ColorSpace {
  int code;
  Role role;
  DType dtype;
  int64_t channels;
};
constexpr auto kColorSpaces = std::to_array<ColorSpace>({
    {10, Role::kGrayImage, DType::kUInt8, 1},
    {20, Role::kRgbImage, DType::kUInt8, 3},
    {30, Role::kBgrImage, DType::kUInt8, 3},
    {40, Role::kGrayImage, DType::kFloat16, 1},
});

const ArrayType& array_type(DType dtype) {
  for (const ArrayType& type : kArrayTypes) {
    if (type.dtype == dtype) return type;
  }
  refuse("Core ML has no arrays of {}", dtype);
}

// Writing.

int64_t smallest(const Dim& size) {
  return size.is_static() ? size.value() : std::max<int64_t>(size.lowest(), 1);
}

Shape default_shape(const Port& port) {
  if (!port.shapes.empty()) return port.shapes.front();
  if (admits(port.type, port.usual_shape)) return port.usual_shape;
  Shape shape;
  for (const Dim& size : port.type.shape()) shape.push_back(smallest(size));
  return shape;
}

Writer write_range(const Dim& size) {
  const int64_t upper = size.highest() >= Dim::kUnbounded ? kNoUpperBound : size.highest();
  return Writer()
      .integer(size_range::kLowerBound, smallest(size))
      .integer(size_range::kUpperBound, upper);
}

Writer write_array(const Port& port, bool is_input) {
  Writer array;
  if (is_input || port.type.is_static())
    array.integers(array_feature_type::kShape, default_shape(port));
  array.integer(array_feature_type::kDataType, array_type(port.type.dtype()).code);
  if (!is_input || port.type.is_static()) return array;
  Writer choices;
  if (port.shapes.empty()) {
    for (const Dim& size : port.type.shape())
      choices.message(shape_range::kSizeRanges, write_range(size));
    return array.message(array_feature_type::kShapeRange, choices);
  }
  for (const Shape& sizes : port.shapes) {
    choices.message(enumerated_shapes::kShapes, Writer().integers(shape::kShape, sizes));
  }
  return array.message(array_feature_type::kEnumeratedShapes, choices);
}

/// For an image output: with its exact ranges, Core ML has given an empty prediction.
Port with_any_image_size(Port port) {
  if (port.type.is_static() || port.type.rank() != 4) return port;
  const Dims& sizes = port.type.shape();
  port.type = port.type.with_shape({sizes[0], sizes[1], Dim::fresh(1), Dim::fresh(1)});
  port.shapes.clear();
  port.usual_shape.clear();
  return port;
}

Writer write_image(const Port& port) {
  const Dims& sizes = port.type.shape();
  const auto* space = std::find_if(kColorSpaces.begin(), kColorSpaces.end(), [&](const auto& s) {
    return s.role == port.role;  // A writer's graph has floats for the 8-bit pixels.
  });
  refuse_unless(space != kColorSpaces.end() && sizes.size() == 4 && sizes[0] == 1 &&
                    sizes[1] == space->channels,
                "{} is not the type of a {}", port.type, enum_name(port.role));
  const Shape usual = default_shape(port);
  Writer image;
  image.integer(image_feature_type::kWidth, usual[3])
      .integer(image_feature_type::kHeight, usual[2]);
  image.integer(image_feature_type::kColorSpace, space->code);
  if (port.type.is_static()) return image;
  Writer choices;
  if (port.shapes.empty()) {
    choices.message(image_size_range::kWidthRange, write_range(sizes[3]));
    choices.message(image_size_range::kHeightRange, write_range(sizes[2]));
    return image.message(image_feature_type::kImageSizeRange, choices);
  }
  for (const Shape& listed : port.shapes) {
    choices.message(enumerated_image_sizes::kSizes,
                    Writer()
                        .integer(image_size::kWidth, listed.at(3))
                        .integer(image_size::kHeight, listed.at(2)));
  }
  return image.message(image_feature_type::kEnumeratedSizes, choices);
}

Writer dictionary_of(bool has_string_keys) {
  return Writer().message(has_string_keys ? dictionary_feature_type::kStringKeyType
                                          : dictionary_feature_type::kInt64KeyType,
                          {});
}

// Reading.

Dim size_between(const Port& port, size_t axis, int64_t lowest, int64_t highest) {
  if (highest < 0 || highest > Dim::kUnbounded) highest = Dim::kUnbounded;
  require(0 <= lowest && lowest <= highest, "axis {} has the empty range {}..{}", axis, lowest,
          highest);
  if (lowest == highest) return lowest;
  return Dim::symbol(fmt::format("{}_{}", port.name, axis), lowest, highest);
}

Dim read_range(const Port& port, size_t axis, const Message& range) {
  return size_between(port, axis, range.integer(size_range::kLowerBound),
                      range.integer(size_range::kUpperBound));
}

void set_listed_shapes(Port& port, DType dtype, const Shape& usual, std::vector<Shape> shapes) {
  require(!shapes.empty(), "its list of shapes is empty");
  std::stable_partition(shapes.begin(), shapes.end(), [&](const Shape& s) { return s == usual; });
  Shape lowest = shapes.front();
  Shape highest = lowest;
  for (const Shape& listed : shapes) {
    refuse_unless(listed.size() == lowest.size(), "its listed shapes differ in rank");
    element_count(listed);
    for (size_t axis = 0; axis < listed.size(); ++axis) {
      lowest[axis] = std::min(lowest[axis], listed[axis]);
      highest[axis] = std::max(highest[axis], listed[axis]);
    }
  }
  Dims sizes;
  for (size_t axis = 0; axis < lowest.size(); ++axis) {
    sizes.push_back(size_between(port, axis, lowest[axis], highest[axis]));
  }
  port.type = Type(dtype, sizes);
  port.shapes = std::move(shapes);
}

void read_array(const Message& array, Port& port) {
  const int64_t code = array.integer(array_feature_type::kDataType);
  const auto* type = std::find_if(kArrayTypes.begin(), kArrayTypes.end(),
                                  [&](const ArrayType& known) { return known.code == code; });
  require(type != kArrayTypes.end(), "{} is not the code of an array's element type", code);
  const Shape usual = array.integers(array_feature_type::kShape);
  if (array.has(array_feature_type::kEnumeratedShapes)) {
    std::vector<Shape> shapes;
    for (const Message& listed : array.message(array_feature_type::kEnumeratedShapes)
                                     .messages(enumerated_shapes::kShapes)) {
      shapes.push_back(listed.integers(shape::kShape));
    }
    set_listed_shapes(port, type->dtype, usual, shapes);
  } else if (array.has(array_feature_type::kShapeRange)) {
    Dims sizes;
    for (const Message& range :
         array.message(array_feature_type::kShapeRange).messages(shape_range::kSizeRanges)) {
      sizes.push_back(read_range(port, sizes.size(), range));
    }
    port.type = Type(type->dtype, sizes);
    port.usual_shape = usual;
  } else {
    element_count(usual);
    port.type = usual.empty() ? Type::unranked(type->dtype) : Type(type->dtype, to_dims(usual));
  }
}

void read_image(const Message& image, Port& port) {
  const int64_t code = image.integer(image_feature_type::kColorSpace);
  const auto* space = std::find_if(kColorSpaces.begin(), kColorSpaces.end(),
                                   [&](const ColorSpace& known) { return known.code == code; });
  require(space != kColorSpaces.end(), "{} is not the code of a colour space", code);
  port.role = space->role;
  const Shape usual = {1, space->channels, image.integer(image_feature_type::kHeight),
                       image.integer(image_feature_type::kWidth)};
  if (image.has(image_feature_type::kEnumeratedSizes)) {
    std::vector<Shape> shapes;
    for (const Message& size : image.message(image_feature_type::kEnumeratedSizes)
                                   .messages(enumerated_image_sizes::kSizes)) {
      shapes.push_back({1, space->channels, size.integer(image_size::kHeight),
                        size.integer(image_size::kWidth)});
    }
    set_listed_shapes(port, space->dtype, usual, shapes);
  } else if (image.has(image_feature_type::kImageSizeRange)) {
    const Message ranges = image.message(image_feature_type::kImageSizeRange);
    port.type =
        Type(space->dtype, {1, space->channels,
                            read_range(port, 2, ranges.message(image_size_range::kHeightRange)),
                            read_range(port, 3, ranges.message(image_size_range::kWidthRange))});
    port.usual_shape = usual;
  } else {
    element_count(usual);
    port.type = Type(space->dtype, to_dims(usual));
  }
}

}  // namespace

Writer write_feature(const Port& port, bool is_input, const Tensor& labels) {
  const bool named_classes = labels && labels.dtype() == DType::kString;
  Writer type;
  in_context(fmt::format("'{}'", port.name), [&] {
    if (port.is_image()) {
      type.message(feature_type::kImageType,
                   write_image(is_input ? port : with_any_image_size(port)));
    } else if (port.role == Role::kState) {
      type.message(feature_type::kStateType,
                   Writer().message(state_feature_type::kArrayType, write_array(port, is_input)));
    } else if (port.role == Role::kLabel) {
      type.message(named_classes ? feature_type::kStringType : feature_type::kInt64Type, {});
    } else if (port.role == Role::kScores) {
      type.message(feature_type::kDictionaryType, dictionary_of(named_classes));
    } else if (port.type.kind() == Type::Kind::kMap) {
      type.message(feature_type::kDictionaryType,
                   dictionary_of(port.type.dtype() == DType::kString));
    } else if (port.type.rank() == 0) {
      const DType dtype = port.type.dtype();
      type.message(dtype == DType::kString ? feature_type::kStringType
                   : is_float(dtype)       ? feature_type::kDoubleType
                                           : feature_type::kInt64Type,
                   {});
    } else {
      type.message(feature_type::kMultiArrayType, write_array(port, is_input));
    }
  });
  Writer feature;
  feature.string(feature_description::kName, port.name);
  if (!port.description.empty())
    feature.string(feature_description::kShortDescription, port.description);
  return feature.message(feature_description::kType, type);
}

Port read_feature(const Message& feature) {
  Port port{.name = feature.string(feature_description::kName),
            .description = feature.string(feature_description::kShortDescription)};
  require(!port.name.empty(), "an input or output has no name");
  const Message type = feature.message(feature_description::kType);
  in_context(fmt::format("'{}'", port.name), [&] {
    if (type.has(feature_type::kMultiArrayType)) {
      read_array(type.message(feature_type::kMultiArrayType), port);
    } else if (type.has(feature_type::kStateType)) {
      read_array(type.message(feature_type::kStateType).message(state_feature_type::kArrayType),
                 port);
    } else if (type.has(feature_type::kImageType)) {
      read_image(type.message(feature_type::kImageType), port);
    } else if (type.has(feature_type::kDictionaryType)) {
      const bool has_string_keys =
          type.message(feature_type::kDictionaryType).has(dictionary_feature_type::kStringKeyType);
      port.type =
          Type::map(has_string_keys ? DType::kString : DType::kInt64, Type(DType::kFloat64, {}));
    } else if (type.has(feature_type::kStringType)) {
      port.type = Type(DType::kString, {1});
    } else if (type.has(feature_type::kInt64Type)) {
      port.type = Type(DType::kInt64, {1});
    } else if (type.has(feature_type::kDoubleType)) {
      port.type = Type(DType::kFloat64, {1});
    } else {
      require(type.has(feature_type::kSequenceType), "has no type");
      refuse("sequences are not supported as inputs or outputs");
    }
  });
  return port;
}

void check_feature(const Port& port, int spec) {
  if (port.role != Role::kArray && !port.is_image()) return;
  const DType dtype = port.type.dtype();
  for (const ArrayType& type : kArrayTypes) {
    require(type.dtype != dtype || spec >= type.since, "rule 5: '{}' is {}, which needs {}",
            port.name, dtype, version_of_spec(type.since).ios);
  }
  require(!port.type.is_ranked() || port.type.is_static() || spec >= kIos12,
          "'{}' has a flexible shape, which needs ios12", port.name);
  require(port.shapes.size() <= kMostListedShapes,
          "'{}' lists {} shapes, but at most {} are allowed", port.name, port.shapes.size(),
          kMostListedShapes);
}

}  // namespace pippin::coreml
