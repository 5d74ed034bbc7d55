#include "data/shared_library.h"

#include <dlfcn.h>
#include <glob.h>

#include <filesystem>
#include <vector>

#include "base/error.h"

namespace pippin {
namespace {

#ifdef __APPLE__
constexpr bool kIsMacOs = true;
#else
constexpr bool kIsMacOs = false;
#endif

std::vector<std::string> system_copies(const std::string& name, int major_version) {
  if (!kIsMacOs) return {fmt::format("{}.so.{}", name, major_version)};
  const std::string file = fmt::format("{}.{}.dylib", name, major_version);
  return {file, "/opt/homebrew/lib/" + file, "/usr/local/lib/" + file};
}

void* open_copy_from_pip(const std::string& pattern) {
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

void* open_any_copy(const SharedLibrary::Description& description) {
  for (const std::string& path : system_copies(description.name, description.major_version)) {
    if (void* library = dlopen(path.c_str(), RTLD_LAZY)) return library;
  }
  return open_copy_from_pip(description.pip_pattern);
}

}  // namespace

SharedLibrary::SharedLibrary(const Description& description)
    : name_(description.name), handle_(open_any_copy(description)) {
  const std::string command = kIsMacOs ? "brew install " + description.homebrew_package
                                       : "apt install " + description.debian_package;
  refuse_unless(handle_ != nullptr, "{} need {}; install it with: {}", description.needed_by, name_,
                command);
}

void* SharedLibrary::address(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::required_address(const char* symbol) const {
  void* found = address(symbol);
  refuse_unless(found != nullptr, "this {} is too old: it has no {}", name_, symbol);
  return found;
}

}  // namespace pippin
