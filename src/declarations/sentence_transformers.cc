// The list of modules with which sentence-transformers makes an embedding.
#include <array>

#include "declarations/readers.h"

namespace pippin::declarations {
namespace {

struct PoolingMode {
  const char* name;
  const char* older_switch;
  const char* step;
};

constexpr auto kPoolingModes = std::to_array<PoolingMode>({
    {"mean", "pooling_mode_mean_tokens", "mean_pool"},
    {"cls", "pooling_mode_cls_token", "first_token"},
    {"lasttoken", "pooling_mode_lasttoken", "last_token"},
});

/// Empty for any other mode, and for several at once.
std::string pooling_step(const Json& config) {
  if (!config.is_object()) return {};
  int switched_on = 0;
  for (const auto& entry : config.items()) {
    if (entry.key().starts_with("pooling_mode_") && entry.value() == true) ++switched_on;
  }
  for (const PoolingMode& mode : kPoolingModes) {
    if (config.value("pooling_mode", Json()) == mode.name ||
        (switched_on == 1 && config.value(mode.older_switch, Json()) == true))
      return mode.step;
  }
  return {};
}

std::string text_field(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

}  // namespace

void read_sentence_transformers(const std::filesystem::path& folder, Declared& declared) {
  const Json modules = read_settings(folder / "modules.json");
  if (!modules.is_array()) return;
  declared.pooling.clear();
  for (const Json& module : modules) {
    const std::string type = text_field(module, "type");
    if (!type.starts_with("sentence_transformers.") || type.ends_with(".Transformer")) continue;
    declared.task = "embed";
    std::string step = type.ends_with(".Normalize") ? "l2_normalize" : "";
    if (type.ends_with(".Pooling"))
      step = pooling_step(
          read_settings(path_within(folder, text_field(module, "path") + "/config.json")));
    if (step.empty()) declared.stage_outside_model = type;
    if (!step.empty()) declared.pooling.push_back(step);
  }
}

}  // namespace pippin::declarations
