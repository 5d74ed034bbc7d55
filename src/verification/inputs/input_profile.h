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

  /// From the lowest value to the highest.
  Interval span() const;

  static Spread between(double lowest, double highest) {
    return {{(lowest + highest) / 2}, {(highest - lowest) / 2}};
  }
};

struct InputProfile {
  /// Each that real values may have, the likeliest first.
  std::vector<Spread> spreads = {};
  std::vector<double> choices = {};  ///< The settings of a switch.
};

/// One for each input. They go by what its port says, or else by the first nodes that read it.
std::vector<InputProfile> profile_inputs(const Model& model);

}  // namespace pippin
