#pragma once

#include "delegate/host.h"
#include "delegate/settings.h"

namespace pippin::delegate {

/// The nodes to hand to Core ML: those that the target can take, in the partitions that the
/// settings allow.
Ints choose_nodes(c::Context& context, const HostGraph& graph, const Settings& settings);

}  // namespace pippin::delegate
