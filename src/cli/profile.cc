#include "cli/profile.h"

#include <algorithm>
#include <chrono>

namespace pippin::cli {

void Profile::add_flags(Flags& flags) {
  flags.whole("--repeat", "N", repeats_, "Run N more times, and tell how long a run takes");
  flags.toggle("--profile", by_op_, "Tell the time of each kind of op");
}

void Profile::watch(RunHooks& hooks) {
  if (!by_op_) return;
  hooks.timed = [this](const Node& node, double seconds) {
    if (node.as<Const>() != nullptr) return;
    Total& total = totals_[node.source ? node.source->op : std::string(node.op.name())];
    total = {total.seconds + seconds, total.calls + 1};
  };
}

std::string Profile::measure(Engine& engine, const Arrays& inputs) {
  if (!repeats_ && !by_op_) return {};
  const int64_t runs = repeats_.value_or(1);
  totals_.clear();
  std::vector<double> times;
  for (int64_t run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    engine.predict(inputs);
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
  }
  std::sort(times.begin(), times.end());
  std::string text = fmt::format("{} runs: median {:.3f} ms, fastest {:.3f} ms\n", runs,
                                 times[times.size() / 2], times.front());

  std::vector<std::pair<std::string, Total>> rows(totals_.begin(), totals_.end());
  std::sort(rows.begin(), rows.end(),
            [](const auto& a, const auto& b) { return a.second.seconds > b.second.seconds; });
  for (const auto& [op, total] : rows) {
    text += fmt::format("  {:10.3f} ms  {:6} x {}\n",
                        1e3 * total.seconds / static_cast<double>(runs), total.calls / runs, op);
  }
  return text;
}

}  // namespace pippin::cli
