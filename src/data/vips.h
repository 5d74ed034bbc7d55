// The part of libvips's C interface that Pippin calls. The library is loaded at the first picture,
// since loading it takes longer than converting a small model.
#pragma once

#include <cstddef>

namespace pippin {

/// Each function is libvips's of that name. Those with `...` take named options, and then a null.
struct Vips {
  struct Image;
  static constexpr int kBytes = 0;   ///< VIPS_FORMAT_UCHAR
  static constexpr int kShorts = 2;  ///< VIPS_FORMAT_USHORT
  static constexpr int kCmyk = 15;   ///< VIPS_INTERPRETATION_CMYK
  static constexpr int kSrgb = 22;   ///< VIPS_INTERPRETATION_sRGB

  const char* (*foreign_find_load_buffer)(const void* data, size_t size);
  Image* (*image_new_from_buffer)(const void* data, size_t size, const char* options, ...);
  Image* (*image_new_from_memory)(const void* data, size_t size, int width, int height, int bands,
                                  int format);
  int (*image_get_width)(const Image*);
  int (*image_get_height)(const Image*);
  int (*image_get_bands)(const Image*);
  int (*image_get_format)(const Image*);
  int (*image_get_interpretation)(const Image*);
  void* (*image_write_to_memory)(Image*, size_t* size);
  int (*autorot)(Image*, Image** result, ...);
  int (*colourspace)(Image*, Image** result, int space, ...);
  int (*extract_band)(Image*, Image** result, int first, ...);
  int (*flatten)(Image*, Image** result, ...);
  int (*invert)(Image*, Image** result, ...);
  int (*msb)(Image*, Image** result, ...);
  int (*resize)(Image*, Image** result, double scale, ...);
  int (*thumbnail_buffer)(const void* data, size_t size, Image** result, int width, ...);
  int (*pngsave_buffer)(Image*, void** data, size_t* size, ...);
  /// Null in a library that was built without fonts.
  int (*text)(Image** result, const char* markup, ...);
  void* (*array_double_new)(const double* numbers, int count);
  void (*area_unref)(void* array);
  char* (*error_buffer_copy)();
  void (*g_object_unref)(void*);
  void (*g_free)(void*);
};

/// Refuses, with the command that installs the library, if it is not there.
const Vips& vips();

}  // namespace pippin
