// One reader for each kind of publisher. Each leaves alone what it finds nothing about.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "declarations/declared.h"
#include "sources/settings_file.h"

namespace pippin::declarations {

using Json = nlohmann::json;
using Entries = std::map<std::string, std::string>;

/// Null unless the metadata has the key, with JSON as its text.
Json json_entry(const Entries& metadata, const std::string& key);
/// Empty unless the metadata has the key.
std::string text_entry(const Entries& metadata, const std::string& key);
/// A rate in hertz, or 0 for anything else.
int64_t sample_rate_in(const Json& number);
/// For (pixel * scale - mean) / deviation. Each list has one entry, or one for each channel.
Normalisation normalisation_of(double scale, std::vector<double> mean,
                               std::vector<double> deviation);

void read_hugging_face(const std::filesystem::path& folder, Declared& declared);
void read_sentence_transformers(const std::filesystem::path& folder, Declared& declared);
void read_piper(const std::filesystem::path& model, Declared& declared);
void read_sherpa(const Entries& metadata, Declared& declared);
void read_tflite(const Entries& metadata, Declared& declared);
void read_ultralytics(const Entries& metadata, Declared& declared);

}  // namespace pippin::declarations
