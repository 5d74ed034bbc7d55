// What a graph tells of the values that each of its inputs takes.
#pragma once

#include "ir/model.h"

namespace pippin {

/// Values lie within `radius` of `centre`. Each has one entry, or one for each position along an
/// axis.
struct Spread {
  std::vector<double> centre;
  std::vector<double> radius;
  int64_t axes_after = 0;  ///< How many axes follow that one.

  static Spread between(double lowest, double highest) {
    return {{(lowest + highest) / 2}, {(highest - lowest) / 2}};
  }
};

struct InputProfile {
  enum class Kind : uint8_t {
    kNumbers,
    kPicture,
    kMask,    ///< Ones, and then zeros for padding.
    kSwitch,  ///< One number, which chooses among `choices`.
  };
  Kind kind = Kind::kNumbers;
  /// Each that real values may have, the likeliest first.
  std::vector<Spread> spreads = {};
  std::vector<double> choices = {};
  bool channels_last = false;
};

/// One for each input. They go by the names, the shapes, and the first nodes that read each.
std::vector<InputProfile> profile_inputs(const Model& model);

/// Whether a tensor of this type holds pictures with their channels first, or last. Empty if it
/// does not look like a picture.
std::optional<bool> picture_has_channels_last(const Type& type);

}  // namespace pippin
