// The things that people most often have in place of a model, and what to give instead.
#pragma once

#include <string>
#include <string_view>

namespace pippin {

/// Empty if the file's content is like none of them.
std::string_view look_alike_of(std::string_view content);

/// For a folder that is no model.
std::string look_alike_of_folder(const std::string& path);

}  // namespace pippin
