// Where the outputs of `run` go.
#pragma once

#include "data/arrays.h"
#include "sources/model_file.h"

namespace pippin::cli {

/// Fails if the path's extension names a format other than .npz and .png.
void require_output_format(const std::string& path);

/// Saves a run's outputs to `path`: an .npz file, or a .png for the one image. Without a path,
/// images go to the current folder. Gives the lines that tell of the best labels and the pictures.
std::string present_outputs(const ModelFile& model, const Arrays& outputs, const std::string& path);

}  // namespace pippin::cli
