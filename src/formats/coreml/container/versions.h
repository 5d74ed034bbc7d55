// Core ML's specification versions, and the systems that brought them.
#pragma once

#include <string_view>

namespace pippin::coreml {

inline constexpr int kIos11 = 1;
inline constexpr int kIos11_2 = 2;
inline constexpr int kIos12 = 3;
inline constexpr int kIos13 = 4;
inline constexpr int kIos14 = 5;
inline constexpr int kIos15 = 6;
inline constexpr int kIos16 = 7;
inline constexpr int kIos17 = 8;
inline constexpr int kIos18 = 9;
inline constexpr int kIos26 = 10;

struct Version {
  int spec;
  std::string_view ios;    ///< As a target is named, such as "ios16",
  std::string_view macos;  ///< or "macos13".
  std::string_view opset;  ///< Empty before ML Programs.
};

/// Fails on a name that is not a target's, and lists those that are.
const Version& version_named(std::string_view name);
/// Refuses a version that is newer than any known.
const Version& version_of_spec(int spec);
const Version& version_of_opset(std::string_view opset);

}  // namespace pippin::coreml
