// Made-up pictures and sounds. They use only exact arithmetic, and so are the same on any machine.
#pragma once

#include <random>

#include "base/tensor.h"

namespace pippin {

/// The engine's output is standard, which that of the library's distributions is not.
class Noise {
 public:
  explicit Noise(uint64_t seed) : engine_(seed) {}

  /// In [-1, 1).
  float next() { return static_cast<float>(engine_() >> 40) * 0x1p-23F - 1; }
  /// From 0 up to but not including `count`.
  int64_t below(int64_t count) {
    return static_cast<int64_t>(engine_() % std::max<int64_t>(count, 1));
  }

 private:
  std::mt19937_64 engine_;
};

/// In [-1, 1]. Successive turns give a scene full of edges, a bright page of writing, a dark scene
/// and a soft one.
std::vector<float> seeded_pictures(const Shape& shape, bool channels_last, size_t turn,
                                   Noise& noise);

/// Syllables of a voice, with pauses, in [-1, 1]. Successive turns are loud, quiet, at full scale,
/// and all but silent.
std::vector<float> seeded_speech(int64_t length, size_t turn, Noise& noise);

}  // namespace pippin
