#include "delegate/settings.h"

#include <charconv>

#include "base/error.h"

namespace pippin::delegate {
namespace {

int64_t count_from(std::string_view key, std::string_view text) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require(error == std::errc() && end == text.data() + text.size() && count >= 0,
          "{} expects a whole number that is not negative, got '{}'", key, text);
  return count;
}

}  // namespace

void Settings::set(std::string_view key, std::string_view value) {
  if (key == "coreml_version") {
    coreml_version = count_from(key, value);
    require(coreml_version == 0 || coreml_version == 2 || coreml_version == 3,
            "coreml_version expects 2, 3, or 0 for an ML Program, got {}", value);
  } else if (key == "max_delegated_partitions") {
    max_delegated_partitions = count_from(key, value);
  } else if (key == "min_nodes_per_partition") {
    min_nodes_per_partition = count_from(key, value);
  } else if (key == "precision") {
    require(value == "fp32" || value == "fp16", "precision expects fp32 or fp16, got '{}'", value);
    precision = value;
  } else if (key == "model_folder") {
    model_folder = value;
  } else if (key == "verbose") {
    verbose = count_from(key, value) != 0;
  } else {
    fail(
        "there is no option '{}'; there are coreml_version, max_delegated_partitions, "
        "min_nodes_per_partition, precision, model_folder and verbose",
        key);
  }
}

}  // namespace pippin::delegate
