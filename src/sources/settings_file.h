// The JSON files that a publisher puts beside a model, such as config.json.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

namespace pippin {

/// Null if there is no such file. One that is not JSON is an error, since a model would silently
/// lose its scaling or its stop tokens. Python's NaN and Infinity are read as null.
nlohmann::json read_settings(const std::filesystem::path& path);

}  // namespace pippin
