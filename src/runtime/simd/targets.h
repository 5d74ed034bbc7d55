// Included before Highway. The loops take the number of lanes for a constant, which SVE's is not.
#pragma once

#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
