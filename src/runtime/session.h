#pragma once

#include "base/buffer_pool.h"
#include "runtime/executor.h"
#include "runtime/plan.h"

namespace pippin {

/// What a value holds. A constant may be there in either form, or in both.
struct Slot {
  Datum datum;
  std::shared_ptr<const simd::Floats> floats;  ///< As fast kernels read it, perhaps compressed.
};

/// What all the runs of a plan share.
struct Store {
  const CompressedWeights& weights;
  const BufferPool& pool;
  size_t slot_count;
  /// The constants, by their values' numbers. Null if none are kept.
  std::shared_ptr<const std::vector<Slot>> kept;
};

/// One run of a plan.
class Session {
 public:
  Session(const Store& store, const RunHooks& hooks)
      : store_(store), hooks_(hooks), slots_(store.slot_count) {}

  Data run(const Plan& plan, Data arguments);

 private:
  Slot& slot(Value value) { return slots_[value.data().number]; }
  const Slot* kept(Value value) const;
  /// These two load a constant that is not there yet.
  Datum& datum(Value value);
  /// It lasts until the end of the step. Null for an input that is left out.
  const simd::Floats* floats(Value value);
  float number_in(Value value);
  /// Moves it out of its slot, if that is its last use.
  Datum take(const Values& values, size_t index, const Values& spent);
  /// Fails if the datum does not suit the value's type.
  void set(Value value, Datum datum);
  void set_unchecked(Value value, Datum datum);

  void bind(const Plan& plan, Data& arguments);
  Data follow(const Plan& plan, bool is_outermost = false);
  void take_step(const Step& step);
  /// Returns false if the step does not suit the shapes that it meets.
  bool run_fast(const Step& step);
  Shape result_shape(const Step& step) const;
  void run_unfused(const Step& step);
  void run_plain(const Node& node, const Types& fixed, const Values& spent);
  Data run_regions(const Step& step);

  const Store& store_;
  const RunHooks& hooks_;
  std::vector<Slot> slots_;
  double done_ = 0;
  // These are for one step at a time, and only members so that they keep their memory.
  Tensors tensors_;
  std::vector<simd::Floats> views_;
  std::vector<const simd::Floats*> inputs_;
  std::vector<simd::Stage> tail_;
};

}  // namespace pippin
