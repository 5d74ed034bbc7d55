#include "data/sndfile.h"

#include <dlfcn.h>

#include <array>

#include "base/error.h"
#include "data/shared_library.h"

namespace pippin {
namespace {

#ifdef __APPLE__
constexpr std::array kSndfileCopies{"libsndfile.1.dylib", "/opt/homebrew/lib/libsndfile.1.dylib",
                                    "/usr/local/lib/libsndfile.1.dylib"};
constexpr const char* kSndfileCommand = "brew install libsndfile";
#else
constexpr std::array kSndfileCopies{"libsndfile.so.1"};
constexpr const char* kSndfileCommand = "apt install libsndfile1";
#endif

Sndfile load_sndfile() {
  void* library = open_shared_library(kSndfileCopies, "_soundfile_data/libsndfile*");
  refuse_unless(library != nullptr, "sound files need libsndfile; install it with: {}",
                kSndfileCommand);
  const auto bind = [library]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    refuse_unless(function != nullptr, "this libsndfile has no {}", name);
  };
  Sndfile api{};
  bind(api.open, "sf_open");
  bind(api.close, "sf_close");
  bind(api.readf_float, "sf_readf_float");
  bind(api.writef_float, "sf_writef_float");
  bind(api.strerror, "sf_strerror");
  return api;
}

}  // namespace

const Sndfile& sndfile() {
  static const Sndfile api = load_sndfile();
  return api;
}

}  // namespace pippin
