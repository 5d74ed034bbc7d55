// The made-up text on which a decoder with state is verified.
#pragma once

#include "decoders/chunking.h"
#include "verification/inputs/seeder.h"

namespace pippin {

/// A short prompt, single positions, and then chunks, as an app would feed them.
class SeededText {
 public:
  /// The text is judged in stretches of at least so many positions. The first is of random tokens.
  static constexpr int64_t kStretch = 64;

  struct Step {
    int64_t past;
    int64_t count;

    int64_t end() const { return past + count; }
    bool ends_a_stretch() const { return end() / kStretch > past / kStretch; }
  };

  /// `seeder` is the source's. `own_text`, if there is one, follows the random tokens.
  SeededText(const Model& source, const Model& written, const Seeder& seeder, Ints own_text,
             bool gives_last_logits);

  int64_t chunk() const { return chunk_; }
  int64_t capacity() const { return capacity_; }

  /// They reach `length` positions, or as near as the model's chunks and capacity allow.
  std::vector<Step> steps(int64_t length) const;
  /// By the inputs' names in the source.
  Arrays inputs(const Step& step) const;
  /// Such as "a text of 1024 positions, in chunks and singly".
  std::string describe(int64_t length) const;

 private:
  Arrays draw(const Step& step) const;
  void put_own_text(Arrays& inputs, int64_t past) const;

  const std::vector<Port>& source_ports_;
  const Seeder& seeder_;
  Ints own_text_;
  std::string past_length_;
  std::optional<Chunking> chunking_;
  int64_t chunk_;
  int64_t capacity_;
  bool steps_singly_;
  bool takes_any_length_;
};

}  // namespace pippin
