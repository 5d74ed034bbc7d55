#pragma once

#include "base/buffer_pool.h"
#include "runtime/executor.h"
#include "runtime/plan.h"

namespace pippin {

/// What a value holds. Compressed weights may be there in either form, or in both.
struct Slot {
  Datum datum;
  std::shared_ptr<const simd::Floats> compressed;
};

/// What all the runs of a graph share.
struct Store {
  CompressedWeights weights;
  size_t slot_count = 0;
  std::vector<Slot> kept;  ///< The constants, by their values' numbers. Empty if none are kept.
  BufferPool pool;
};

/// One run of a plan.
class Session {
 public:
  Session(const Store& store, const RunHooks& hooks)
      : store_(store), hooks_(hooks), slots_(store.slot_count) {}

  Data run(const Plan& plan, Data arguments);

 private:
  Slot& slot(Value value) { return slots_[value.data().number]; }
  bool is_kept(Value value) const;
  /// These two load a constant that is not there yet.
  Datum& datum(Value value);
  simd::Floats floats(Value value);
  /// Moves it out of its slot, if that is its last use.
  Datum take(const Values& values, size_t index, const Values& spent);
  void set(Value value, Datum datum);

  void bind(const Plan& plan, Data& arguments);
  Data follow(const Plan& plan, bool is_outermost = false);
  void take_step(const Step& step);
  /// Returns false if the step does not suit the shapes that it meets.
  bool run_fast(const Step& step);
  Shape result_shape(const Step& step, const std::vector<simd::Floats>& inputs);
  void run_unfused(const Step& step);
  void run_plain(const Node& node, const Types& fixed, const Values& spent);
  Data run_regions(const Step& step);

  const Store& store_;
  const RunHooks& hooks_;
  std::vector<Slot> slots_;
  double done_ = 0;
};

}  // namespace pippin
