// Declares as much of Core ML as src/apple uses, for a check of its syntax without Apple's SDK.
#pragma once

#import <Foundation/Foundation.h>

enum MLComputeUnits : NSInteger { MLComputeUnitsCPUOnly, MLComputeUnitsAll };

enum MLFeatureType : NSInteger {
  MLFeatureTypeInt64,
  MLFeatureTypeDouble,
  MLFeatureTypeString,
  MLFeatureTypeImage,
  MLFeatureTypeMultiArray,
};

enum MLMultiArrayDataType : NSInteger {
  MLMultiArrayDataTypeDouble,
  MLMultiArrayDataTypeFloat32,
  MLMultiArrayDataTypeFloat16,
  MLMultiArrayDataTypeInt32,
};

@interface MLMultiArray : NSObject
@property(readonly) NSArray<NSNumber*>* shape;
@property(readonly) NSArray<NSNumber*>* strides;
@property(readonly) MLMultiArrayDataType dataType;
- (instancetype)initWithShape:(NSArray<NSNumber*>*)shape
                     dataType:(MLMultiArrayDataType)type
                        error:(NSError**)error;
- (void)getBytesWithHandler:(void (^)(const void* bytes, NSInteger size))handler;
- (void)getMutableBytesWithHandler:(void (^)(void* bytes, NSInteger size,
                                             NSArray<NSNumber*>* strides))handler;
@end

@interface MLFeatureValue : NSObject
+ (instancetype)featureValueWithDouble:(double)value;
+ (instancetype)featureValueWithMultiArray:(MLMultiArray*)value;
@property(readonly) MLFeatureType type;
@property(readonly) long long int64Value;
@property(readonly) double doubleValue;
@property(readonly) NSString* stringValue;
@property(readonly) MLMultiArray* multiArrayValue;
@end

@protocol MLFeatureProvider
- (MLFeatureValue*)featureValueForName:(NSString*)name;
@end

@interface MLDictionaryFeatureProvider : NSObject <MLFeatureProvider>
- (instancetype)initWithDictionary:(NSDictionary<NSString*, id>*)features error:(NSError**)error;
@end

@interface MLMultiArrayConstraint : NSObject
@property(readonly) MLMultiArrayDataType dataType;
@end

@interface MLFeatureDescription : NSObject
@property(readonly) MLFeatureType type;
@property(readonly) MLMultiArrayConstraint* multiArrayConstraint;
@end

@interface MLModelDescription : NSObject
@property(readonly) NSDictionary<NSString*, MLFeatureDescription*>* inputDescriptionsByName;
@end

@interface MLModelConfiguration : NSObject
@property MLComputeUnits computeUnits;
@end

@interface MLModel : NSObject
+ (NSURL*)compileModelAtURL:(NSURL*)url error:(NSError**)error;
+ (instancetype)modelWithContentsOfURL:(NSURL*)url
                         configuration:(MLModelConfiguration*)configuration
                                 error:(NSError**)error;
@property(readonly) MLModelDescription* modelDescription;
- (id<MLFeatureProvider>)predictionFromFeatures:(id<MLFeatureProvider>)input error:(NSError**)error;
@end
