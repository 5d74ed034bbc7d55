#include "data/shared_library.h"

#include <dlfcn.h>
#include <glob.h>

#include <filesystem>

namespace pippin {
namespace {

void* open_copy_from_pip(const char* pattern) {
  static const char landmark = 0;
  Dl_info self{};
  if (dladdr(&landmark, &self) == 0) return nullptr;
  const std::filesystem::path packages =
      std::filesystem::path(self.dli_fname).parent_path().parent_path();
  glob_t found{};
  const bool is_there = glob((packages / pattern).c_str(), 0, nullptr, &found) == 0;
  void* library = is_there ? dlopen(found.gl_pathv[0], RTLD_LAZY) : nullptr;
  globfree(&found);
  return library;
}

}  // namespace

void* open_shared_library(std::span<const char* const> system_copies, const char* pip_pattern) {
  for (const char* name : system_copies) {
    if (void* library = dlopen(name, RTLD_LAZY)) return library;
  }
  return open_copy_from_pip(pip_pattern);
}

}  // namespace pippin
