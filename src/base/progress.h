#pragma once

#include <functional>
#include <string_view>

namespace pippin {

/// Hears how far a stage of long work has come, from 0 to 1. It is called on any thread, but on one
/// at a time, and may throw to stop the work. An empty one is not called.
using Progress = std::function<void(std::string_view stage, double done)>;

}  // namespace pippin
