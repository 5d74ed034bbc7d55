#pragma once

#include "base/convert.h"

namespace pippin {

/// `MappedFile::release`, for code that does not know which file holds `part`, or whether any does.
void release_if_mapped(Bytes part);

}  // namespace pippin
