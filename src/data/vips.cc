#include "data/vips.h"

#include <dlfcn.h>
#include <glob.h>

#include <array>
#include <filesystem>

#include "base/error.h"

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

/// pip puts the package pyvips-binary beside Pippin's.
void* open_copy_from_pip() {
  Dl_info self{};
  if (dladdr(&kSystemCopies, &self) == 0) return nullptr;
  const std::filesystem::path packages =
      std::filesystem::path(self.dli_fname).parent_path().parent_path();
  glob_t found{};
  const bool is_there =
      glob((packages / "pyvips_binary.*libs/libvips*").c_str(), 0, nullptr, &found) == 0;
  void* library = is_there ? dlopen(found.gl_pathv[0], RTLD_LAZY) : nullptr;
  globfree(&found);
  return library;
}

/// The system's copy comes first, as it reads more formats.
void* open_library() {
  for (const char* name : kSystemCopies) {
    if (void* library = dlopen(name, RTLD_LAZY)) return library;
  }
  void* library = open_copy_from_pip();
  refuse_unless(library != nullptr, "pictures need libvips; install it with: {}", kInstallCommand);
  return library;
}

Vips load() {
  void* library = open_library();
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
  return api;
}

}  // namespace

const Vips& vips() {
  static const Vips api = load();
  return api;
}

}  // namespace pippin
