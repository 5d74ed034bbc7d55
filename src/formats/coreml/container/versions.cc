#include "formats/coreml/container/versions.h"

#include <array>
#include <span>

#include "base/error.h"

namespace pippin::coreml {
namespace {

constexpr auto kVersions = std::to_array<Version>({
    {kIos11, "ios11", "macos10.13", ""},
    {kIos11_2, "ios11.2", "macos10.13.2", ""},
    {kIos12, "ios12", "macos10.14", ""},
    {kIos13, "ios13", "macos10.15", ""},
    {kIos14, "ios14", "macos11", ""},
    {kIos15, "ios15", "macos12", "CoreML5"},
    {kIos16, "ios16", "macos13", "CoreML6"},
    {kIos17, "ios17", "macos14", "CoreML7"},
    {kIos18, "ios18", "macos15", "CoreML8"},
    {kIos26, "ios26", "macos26", "CoreML9"},
});

}  // namespace

const Version& version_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Version& version : std::span(kVersions).subspan(1)) {  // The first is only read.
    if (name == version.ios || name == version.macos) return version;
    names.push_back(fmt::format("{} ({})", version.ios, version.macos));
  }
  fail("unknown target '{}'; the targets are {}", name, join(names));
}

const Version& version_of_spec(int spec) {
  require(spec >= kIos11, "{} is not a Core ML specification version", spec);
  refuse_unless(spec <= kIos26, "Core ML specification version {} is newer than {}, the last known",
                spec, kIos26);
  return kVersions.at(spec - kIos11);
}

const Version& version_of_opset(std::string_view opset) {
  for (const Version& version : kVersions) {
    if (!opset.empty() && version.opset == opset) return version;
  }
  fail("unknown opset '{}'; the known ones are CoreML5 to {}", opset, kVersions.back().opset);
}

}  // namespace pippin::coreml
