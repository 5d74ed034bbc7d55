// How the functions of a converted model relate to those of its source.
#pragma once

#include "ir/model.h"

namespace pippin {

/// A model of several functions has a metadata entry under this prefix for each, with the name of
/// the source's function from which it was made.
inline constexpr std::string_view kFunctionKeyPrefix = "com.pippin.function.";

/// Functions with the same source are one model at several shapes. Without an entry, it is its own.
inline std::string source_of_function(const Metadata& metadata, const std::string& function) {
  const auto entry = metadata.custom.find(std::string(kFunctionKeyPrefix) + function);
  return entry != metadata.custom.end() ? entry->second : function;
}

}  // namespace pippin
