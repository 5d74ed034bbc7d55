#include "data/sndfile.h"

#include "data/shared_library.h"

namespace pippin {
namespace {

Sndfile load_sndfile() {
  const SharedLibrary library({.name = "libsndfile",
                               .major_version = 1,
                               .pip_pattern = "_soundfile_data/libsndfile*",
                               .debian_package = "libsndfile1",
                               .homebrew_package = "libsndfile",
                               .needed_by = "sound files"});
  Sndfile api{};
  library.bind(api.open, "sf_open");
  library.bind(api.close, "sf_close");
  library.bind(api.readf_float, "sf_readf_float");
  library.bind(api.writef_float, "sf_writef_float");
  library.bind(api.strerror, "sf_strerror");
  return api;
}

}  // namespace

const Sndfile& sndfile() {
  static const Sndfile api = load_sndfile();
  return api;
}

}  // namespace pippin
