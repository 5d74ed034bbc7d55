// The part of libsndfile's C interface that Pippin calls. The library is loaded at the first sound.
#pragma once

#include <cstdint>

namespace pippin {

/// Each function is libsndfile's of that name.
struct Sndfile {
  struct File;
  struct Info {
    int64_t frames;
    int rate;
    int channels;
    int format;
    int sections;
    int seekable;
  };
  static constexpr int kRead = 0x10;       ///< SFM_READ
  static constexpr int kWrite = 0x20;      ///< SFM_WRITE
  static constexpr int kWav16 = 0x010002;  ///< SF_FORMAT_WAV with SF_FORMAT_PCM_16

  File* (*open)(const char* path, int mode, Info* info);
  int (*close)(File*);
  int64_t (*readf_float)(File*, float* frames, int64_t count);
  int64_t (*writef_float)(File*, const float* frames, int64_t count);
  const char* (*strerror)(File*);
};

/// Refuses, with the command that installs the library, if it is not there.
const Sndfile& sndfile();

}  // namespace pippin
