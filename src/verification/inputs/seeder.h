// Made-up inputs that resemble real ones.
#pragma once

#include <map>

#include "data/arrays.h"
#include "verification/inputs/input_profile.h"

namespace pippin {

/// The inputs on which a model is tried.
struct Probes {
  /// If there are none, seeded ones are made.
  std::vector<Arrays> samples = {};
  /// By an input's name in the source, the values that it takes.
  std::map<std::string, Interval> ranges = {};
};

/// The same arguments give the same inputs on any machine. Successive draws take turns among the
/// scales that an input may have, between padded and full masks, and among a switch's settings.
class Seeder {
 public:
  /// Fails on a range for an input that the model lacks.
  Seeder(const Model& model, const std::map<std::string, Interval>& ranges);

  /// `input` is a name in the source.
  Tensor draw(const std::string& input, const Shape& shape, int64_t number) const;
  /// With one shape for each input.
  Arrays draw(const std::vector<Shape>& shapes, int64_t number) const;
  /// For a decoder with state: a step of `count` positions that follow `past` earlier ones.
  Arrays step(int64_t past, int64_t count) const;

  /// What so many draws cover, such as "x: pictures in 0..1 and -1..1".
  std::string describe(int64_t draws) const;

 private:
  Tensor draw(size_t input, const Shape& shape, int64_t number) const;

  std::vector<Port> ports_;
  std::vector<InputProfile> profiles_;
  std::map<std::string, size_t> indices_;
};

}  // namespace pippin
