// An .aimodel's metadata.json.
#pragma once

#include "ir/model.h"

namespace pippin::coreai {

/// What the program cannot say of a port. A size there is fixed or unknown, with no name or bounds.
struct PortNote {
  std::string source_name;
  std::string description;
  Port::Role role = Port::Role::kArray;
  std::map<int64_t, Dim> free_sizes = {};  ///< By axis.
  std::vector<Shape> shapes = {};
};

struct FunctionNotes {
  std::map<std::string, PortNote> inputs;
  std::map<std::string, PortNote> outputs;
  Tensor labels = {};
};

struct AssetMetadata {
  Metadata metadata;
  std::map<std::string, FunctionNotes> functions = {};
};

FunctionNotes notes_on(const Signature& signature);
std::string encode_metadata(const AssetMetadata& asset);
/// With `strict`, it refuses an asset version that Apple's loader does.
AssetMetadata parse_metadata(std::string_view text, bool strict);

}  // namespace pippin::coreai
