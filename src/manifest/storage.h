// A manifest as one entry of a file's metadata.
#pragma once

#include "ir/module.h"

namespace pippin {

inline constexpr const char* kManifestKey = "com.pippin.manifest";

/// Puts the manifest, and what each port means, into the module's metadata.
void store_manifest(Module& module);

/// Takes it out of the metadata of a model that has just been read, whichever release wrote it.
/// Fails on one that is damaged, and refuses one of a later version.
void load_manifest(Model& model);

}  // namespace pippin
