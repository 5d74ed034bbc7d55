#include "data/vips.h"

#include <dlfcn.h>

#include <array>

#include "base/error.h"
#include "data/shared_library.h"

namespace pippin {
namespace {

#ifdef __APPLE__
constexpr std::array kSystemCopies{"libvips.42.dylib", "/opt/homebrew/lib/libvips.42.dylib",
                                   "/usr/local/lib/libvips.42.dylib"};
constexpr const char* kInstallCommand = "brew install vips";
#else
constexpr std::array kSystemCopies{"libvips.so.42"};
constexpr const char* kInstallCommand = "apt install libvips42";
#endif

Vips load() {
  // The system's copy reads more formats than that of the package pyvips-binary.
  void* library = open_shared_library(kSystemCopies, "pyvips_binary.*libs/libvips*");
  refuse_unless(library != nullptr, "pictures need libvips; install it with: {}", kInstallCommand);
  const auto bind = [library]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    refuse_unless(function != nullptr, "this libvips is too old: it has no {}", name);
  };
  int (*init)(const char* program) = nullptr;
  void (*cache_set_max)(int operations) = nullptr;
  bind(init, "vips_init");
  bind(cache_set_max, "vips_cache_set_max");
  refuse_unless(init("pippin") == 0, "libvips does not start");
  cache_set_max(0);  // A cached operation would outlive the bytes that it reads.

  Vips api{};
  bind(api.foreign_find_load_buffer, "vips_foreign_find_load_buffer");
  bind(api.image_new_from_buffer, "vips_image_new_from_buffer");
  bind(api.image_new_from_memory, "vips_image_new_from_memory");
  bind(api.image_get_width, "vips_image_get_width");
  bind(api.image_get_height, "vips_image_get_height");
  bind(api.image_write_to_memory, "vips_image_write_to_memory");
  bind(api.autorot, "vips_autorot");
  bind(api.colourspace, "vips_colourspace");
  bind(api.extract_band, "vips_extract_band");
  bind(api.thumbnail_buffer, "vips_thumbnail_buffer");
  bind(api.pngsave_buffer, "vips_pngsave_buffer");
  bind(api.image_get_bands, "vips_image_get_bands");
  bind(api.image_get_format, "vips_image_get_format");
  bind(api.image_get_interpretation, "vips_image_get_interpretation");
  bind(api.flatten, "vips_flatten");
  bind(api.invert, "vips_invert");
  bind(api.msb, "vips_msb");
  bind(api.resize, "vips_resize");
  bind(api.array_double_new, "vips_array_double_new");
  bind(api.area_unref, "vips_area_unref");
  bind(api.error_buffer_copy, "vips_error_buffer_copy");
  bind(api.g_object_unref, "g_object_unref");
  bind(api.g_free, "g_free");
  api.text = reinterpret_cast<decltype(api.text)>(dlsym(library, "vips_text"));
  return api;
}

}  // namespace

const Vips& vips() {
  static const Vips api = load();
  return api;
}

}  // namespace pippin
