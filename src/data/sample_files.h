#pragma once

#include <functional>

#include "base/notice.h"
#include "data/arrays.h"

namespace pippin {

/// An .npz file, or a folder of them of pictures or of sounds, in the natural order of their names.
/// A picture is for the input called `picture_input`. `notices` gets the names of the files that
/// are neither.
std::vector<Arrays> load_samples(const std::string& path,
                                 const std::function<std::string()>& picture_input,
                                 Notices& notices);

/// One file: an .npz file's arrays, or else a picture or a recording without a name.
Arrays load_sample(const std::string& path);

/// The path of each sample that `load_samples` gives, in its order.
std::vector<std::string> sample_files(const std::string& path);

/// A text that is yet to be tokenised is one array of bytes, without a name.
Arrays text_sample(std::string_view text);
bool is_text_sample(const Arrays& sample);
std::string text_in_sample(const Arrays& sample);

}  // namespace pippin
