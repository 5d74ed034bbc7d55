#pragma once

#include "cli/flags.h"
#include "data/arrays.h"
#include "edits/app.h"

namespace pippin::cli {

/// The flags for images, labels and old systems.
void add_app_flags(Flags& flags, AppOptions& options);

/// An .npy file, or else a picture.
Array load_input(const std::string& name, const std::string& path);

/// Saves a run's outputs to `path`: an .npz file, or a .png for the one image. Without a path,
/// images go to the current folder. Gives the lines that tell of the best labels and the pictures.
std::string present_outputs(const ModelFile& model, const Arrays& outputs, const std::string& path);

}  // namespace pippin::cli
