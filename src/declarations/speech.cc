// The sample rates of Piper's voices and of sherpa-onnx's models.
#include "declarations/readers.h"

namespace pippin::declarations {

void read_piper(const std::filesystem::path& model, Declared& declared) {
  const Json config = read_settings(model.string() + ".json");
  if (config.contains("audio") && config["audio"].contains("sample_rate"))
    declared.output_rate = sample_rate_in(config["audio"]["sample_rate"]);
}

void read_sherpa(const Entries& metadata, Declared& declared) {
  if (const int64_t rate = sample_rate_in(json_entry(metadata, "sample_rate")))
    declared.input_rate = declared.output_rate = rate;
}

}  // namespace pippin::declarations
