#include "data/vips.h"

#include "base/error.h"
#include "data/shared_library.h"

namespace pippin {
namespace {

Vips load() {
  const SharedLibrary library({.name = "libvips",
                               .major_version = 42,
                               .pip_pattern = "pyvips_binary.*libs/libvips*",
                               .debian_package = "libvips42",
                               .homebrew_package = "vips",
                               .needed_by = "pictures"});
  int (*init)(const char* program) = nullptr;
  void (*cache_set_max)(int operations) = nullptr;
  library.bind(init, "vips_init");
  library.bind(cache_set_max, "vips_cache_set_max");
  refuse_unless(init("pippin") == 0, "libvips does not start");
  cache_set_max(0);  // A cached operation would outlive the bytes that it reads.

  Vips api{};
  library.bind(api.foreign_find_load_buffer, "vips_foreign_find_load_buffer");
  library.bind(api.image_new_from_buffer, "vips_image_new_from_buffer");
  library.bind(api.image_new_from_memory, "vips_image_new_from_memory");
  library.bind(api.image_get_width, "vips_image_get_width");
  library.bind(api.image_get_height, "vips_image_get_height");
  library.bind(api.image_write_to_memory, "vips_image_write_to_memory");
  library.bind(api.autorot, "vips_autorot");
  library.bind(api.colourspace, "vips_colourspace");
  library.bind(api.extract_band, "vips_extract_band");
  library.bind(api.thumbnail_buffer, "vips_thumbnail_buffer");
  library.bind(api.pngsave_buffer, "vips_pngsave_buffer");
  library.bind(api.image_get_bands, "vips_image_get_bands");
  library.bind(api.image_get_format, "vips_image_get_format");
  library.bind(api.image_get_interpretation, "vips_image_get_interpretation");
  library.bind(api.flatten, "vips_flatten");
  library.bind(api.invert, "vips_invert");
  library.bind(api.msb, "vips_msb");
  library.bind(api.resize, "vips_resize");
  library.bind(api.array_double_new, "vips_array_double_new");
  library.bind(api.area_unref, "vips_area_unref");
  library.bind(api.error_buffer_copy, "vips_error_buffer_copy");
  library.bind(api.g_object_unref, "g_object_unref");
  library.bind(api.g_free, "g_free");
  library.bind_if_present(api.text, "vips_text");
  return api;
}

}  // namespace

const Vips& vips() {
  static const Vips api = load();
  return api;
}

}  // namespace pippin
