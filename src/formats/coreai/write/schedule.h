// The last changes to a function's ops, none of which alters what it computes.
#pragma once

#include "formats/coreai/write/program.h"

namespace pippin::coreai {

/// As Apple's tools do when they save.
void drop_unused(Block& block);

/// In a block with sizes that are not fixed, puts each op on a few numbers right after its
/// operands. Apple's runtime can lose such a value if its memory has served another, earlier in the
/// block, and if a range is made between the value and its use. So ranges go earlier still.
void hoist_small_ops(Block& block);

}  // namespace pippin::coreai
