// Declares as much of Foundation as src/apple uses, for a check of its syntax without Apple's SDK.
#pragma once

typedef long NSInteger;
typedef unsigned long NSUInteger;
#define nil nullptr

typedef struct {
  unsigned long state;
  id __unsafe_unretained* itemsPtr;
  unsigned long* mutationsPtr;
  unsigned long extra[5];
} NSFastEnumerationState;

__attribute__((objc_root_class))
@interface NSObject
+ (instancetype)alloc;
- (instancetype)init;
@end

@interface NSString : NSObject
+ (instancetype)stringWithUTF8String:(const char*)text;
@property(readonly) const char* UTF8String;
@end

@interface NSNumber : NSObject
+ (NSNumber*)numberWithLong:(long)value;
+ (NSNumber*)numberWithLongLong:(long long)value;
@property(readonly) long long longLongValue;
@end

@interface NSArray<__covariant Item> : NSObject
+ (instancetype)array;
- (NSUInteger)countByEnumeratingWithState:(NSFastEnumerationState*)state
                                  objects:(id __unsafe_unretained[])buffer
                                    count:(NSUInteger)length;
@end

@interface NSMutableArray<Item> : NSArray <Item>
- (void)addObject:(Item)item;
@end

@interface NSDictionary<__covariant Key, __covariant Item> : NSObject
+ (instancetype)dictionary;
- (Item)objectForKeyedSubscript:(Key)key;
@end

@interface NSMutableDictionary<Key, Item> : NSDictionary <Key, Item>
- (void)setObject:(Item)item forKeyedSubscript:(Key)key;
@end

@interface NSError : NSObject
@property(readonly, copy) NSString* localizedDescription;
@end

@interface NSException : NSObject
@property(readonly, copy) NSString* reason;
@end

@interface NSURL : NSObject
+ (NSURL*)fileURLWithPath:(NSString*)path;
@end

@interface NSFileManager : NSObject
@property(class, readonly, strong) NSFileManager* defaultManager;
- (bool)removeItemAtURL:(NSURL*)url error:(NSError**)error;
@end
