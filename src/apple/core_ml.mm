// Needs macOS 13 or iOS 16. This file has not been compiled or run on an Apple system.
#include "apple/core_ml.h"

#import <CoreML/CoreML.h>
#import <Foundation/Foundation.h>

#include <cstring>

namespace pippin::apple {
namespace {

NSString* to_ns(const std::string& text) {
  NSString* converted = [NSString stringWithUTF8String:text.c_str()];
  require(converted != nil, "'{}' is not UTF-8", text);
  return converted;
}

std::string from_ns(NSString* text) { return text != nil ? text.UTF8String : ""; }

Ints from_ns(NSArray<NSNumber*>* numbers) {
  Ints ints;
  for (NSNumber* number in numbers) ints.push_back(number.longLongValue);
  return ints;
}

/// Calls `work` in a pool of its own, and turns an Objective-C exception into an Error.
template <class Work>
auto guarded(const Work& work) {
  @autoreleasepool {
    @try {
      return work();
    } @catch (NSException* exception) {
      refuse("Core ML failed: {}", from_ns(exception.reason));
    }
  }
}

DType element_type(MLMultiArrayDataType type) {
  if (type == MLMultiArrayDataTypeFloat32) return DType::kFloat32;
  if (type == MLMultiArrayDataTypeFloat16) return DType::kFloat16;
  if (type == MLMultiArrayDataTypeDouble) return DType::kFloat64;
  if (type == MLMultiArrayDataTypeInt32) return DType::kInt32;
  refuse("Core ML's array type {} is not supported", static_cast<int64_t>(type));
}

/// Where the element at a row-major position lies in an array, whose rows Core ML may pad.
int64_t strided_position(int64_t position, const Shape& shape, const Ints& strides) {
  int64_t index = 0;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    index += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return index;
}

/// Calls `copy` with the byte offsets in a dense tensor and in the array, and the length, of each
/// run of elements that is contiguous in both.
template <class Copy>
void for_each_run(MLMultiArray* array, const Copy& copy) {
  const Shape shape = from_ns(array.shape);
  const Ints strides = from_ns(array.strides);
  const int64_t width = byte_size(element_type(array.dataType));
  const int64_t count = element_count(shape);
  int64_t run = count;
  if (strides != strides_of(shape)) run = strides.back() == 1 ? shape.back() : 1;
  for (int64_t first = 0; first < count; first += run) {
    copy(first * width, strided_position(first, shape, strides) * width, run * width);
  }
}

MLMultiArray* to_array(const Tensor& tensor, MLMultiArrayDataType type) {
  NSMutableArray<NSNumber*>* shape = [NSMutableArray array];
  for (const int64_t size : tensor.rank() > 0 ? tensor.shape() : Shape{1})
    [shape addObject:@(size)];
  NSError* error = nil;
  MLMultiArray* array = [[MLMultiArray alloc] initWithShape:shape dataType:type error:&error];
  require(array != nil, "Core ML could not make an array: {}", from_ns(error.localizedDescription));
  const Tensor converted = tensor.cast(element_type(type));
  const std::byte* source = converted.bytes().data();
  [array getMutableBytesWithHandler:^(void* bytes, NSInteger, NSArray<NSNumber*>*) {
    for_each_run(array, [=](int64_t dense, int64_t strided, int64_t length) {
      std::memcpy(static_cast<std::byte*>(bytes) + strided, source + dense, length);
    });
  }];
  return array;
}

Tensor from_array(MLMultiArray* array) {
  Tensor tensor(element_type(array.dataType), from_ns(array.shape));
  std::byte* target = tensor.mutable_bytes().data();
  [array getBytesWithHandler:^(const void* bytes, NSInteger) {
    for_each_run(array, [=](int64_t dense, int64_t strided, int64_t length) {
      std::memcpy(target + dense, static_cast<const std::byte*>(bytes) + strided, length);
    });
  }];
  return tensor;
}

Tensor from_feature(MLFeatureValue* value, const std::string& name) {
  require(value != nil, "Core ML gave no output '{}'", name);
  switch (value.type) {
    case MLFeatureTypeMultiArray: return from_array(value.multiArrayValue);
    case MLFeatureTypeInt64: return Tensor::vector(Ints{value.int64Value});
    case MLFeatureTypeDouble: return Tensor::vector(std::vector<double>{value.doubleValue});
    case MLFeatureTypeString: return Tensor::from_strings({1}, {from_ns(value.stringValue)});
    default: refuse("the Core ML engine cannot return '{}', which is not an array", name);
  }
}

}  // namespace

struct CoreMlModel::Loaded {
  NSURL* compiled = nil;
  MLModel* model = nil;

  ~Loaded() {
    model = nil;
    if (compiled != nil) [NSFileManager.defaultManager removeItemAtURL:compiled error:nil];
  }
};

CoreMlModel::CoreMlModel(const std::string& path, Units units)
    : loaded_(std::make_unique<Loaded>()) {
  guarded([&] {
    NSError* error = nil;
    loaded_->compiled = [MLModel compileModelAtURL:[NSURL fileURLWithPath:to_ns(path)]
                                             error:&error];
    require(loaded_->compiled != nil, "Core ML could not compile {}: {}", path,
            from_ns(error.localizedDescription));
    MLModelConfiguration* configuration = [[MLModelConfiguration alloc] init];
    configuration.computeUnits = units == Units::kAll ? MLComputeUnitsAll : MLComputeUnitsCPUOnly;
    loaded_->model = [MLModel modelWithContentsOfURL:loaded_->compiled
                                       configuration:configuration
                                               error:&error];
    require(loaded_->model != nil, "Core ML could not load {}: {}", path,
            from_ns(error.localizedDescription));
  });
}

CoreMlModel::~CoreMlModel() = default;

Tensors CoreMlModel::predict(const std::vector<std::string>& input_names, const Tensors& inputs,
                             const std::vector<std::string>& output_names) const {
  return guarded([&] {
    MLModel* model = loaded_->model;
    NSMutableDictionary<NSString*, id>* features = [NSMutableDictionary dictionary];
    for (size_t i = 0; i < input_names.size(); ++i) {
      NSString* name = to_ns(input_names[i]);
      MLFeatureDescription* declared = model.modelDescription.inputDescriptionsByName[name];
      require(declared != nil, "the model has no input '{}'", input_names[i]);
      if (declared.type == MLFeatureTypeDouble) {
        features[name] = [MLFeatureValue featureValueWithDouble:inputs.at(i).item()];
        continue;
      }
      refuse_unless(declared.type == MLFeatureTypeMultiArray,
                    "the Core ML engine cannot feed '{}', which is not an array", input_names[i]);
      MLMultiArray* array = to_array(inputs.at(i), declared.multiArrayConstraint.dataType);
      features[name] = [MLFeatureValue featureValueWithMultiArray:array];
    }
    NSError* error = nil;
    MLDictionaryFeatureProvider* provider =
        [[MLDictionaryFeatureProvider alloc] initWithDictionary:features error:&error];
    require(provider != nil, "Core ML refused the inputs: {}", from_ns(error.localizedDescription));
    id<MLFeatureProvider> prediction = [model predictionFromFeatures:provider error:&error];
    require(prediction != nil, "Core ML could not run the model: {}",
            from_ns(error.localizedDescription));
    Tensors results;
    for (const std::string& name : output_names) {
      results.push_back(from_feature([prediction featureValueForName:to_ns(name)], name));
    }
    return results;
  });
}

}  // namespace pippin::apple
