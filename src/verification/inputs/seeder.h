// Made-up inputs that reach what real ones do.
#pragma once

#include "data/arrays.h"
#include "verification/inputs/input_profile.h"
#include "verification/inputs/shapes.h"
#include "verification/inputs/signals.h"

namespace pippin {

/// In positions. The chunk that holds such a prompt is mostly padding.
inline constexpr int64_t kShortPrompt = 5;
/// So many positions of a text are fed one at a time, as in generation.
inline constexpr int64_t kSinglePositions = 2;

/// The same arguments give the same inputs on any machine. Successive draws take turns among the
/// scales that an input may have, between padded and full masks, and among a switch's settings.
class Seeder {
 public:
  /// The model's inputs have their meanings.
  explicit Seeder(const Model& model);

  /// By the inputs' names in the source. Refuses an input that cannot be made up.
  Arrays draw(const InputShapes& shapes, int64_t number) const;
  /// For a decoder with state: a step of `count` positions that follow `past` earlier ones.
  Arrays step(int64_t past, int64_t count, int64_t number = 0) const;

  /// All that an input's draws can hold.
  Interval range_of(size_t input) const;
  /// What so many draws cover, such as "x: pictures in 0..1 and -1..1".
  std::string describe(int64_t draws) const;

 private:
  Tensor draw(size_t input, const InputShapes& shapes, int64_t number) const;
  Tensor lengths(const Shape& shape, const InputShapes& shapes, size_t turn, Noise& noise) const;

  std::vector<Port> ports_;
  std::vector<InputProfile> profiles_;
};

/// Runs a reference on draws 0, 1, ... until `use` has had `count` of them. A draw is passed over
/// if the reference rejects it, and is a last resort if it gives NaN or infinity, since that
/// proves little. A stream `takes_all`, since both models must see the same frames. Returns the
/// cause if every draw was rejected.
std::string for_each_draw(
    int64_t count, const std::function<Arrays(int64_t number)>& draw,
    const std::function<Arrays(const Arrays& inputs)>& reference,
    const std::function<void(const Arrays& inputs, const Arrays& results)>& use,
    bool takes_all = false);

/// Whether no element is infinite or NaN.
bool is_finite(const Tensor& tensor);

}  // namespace pippin
