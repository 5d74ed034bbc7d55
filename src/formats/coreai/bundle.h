// The folder that Apple's language runtime loads: an .aimodel, a tokenizer and a metadata.json.
#pragma once

#include <cstdint>
#include <string>

namespace pippin::coreai {

/// In the metadata of an .aimodel whose `main` is driven as that runtime does, how many positions
/// its caches may hold. It takes all the positions so far in place of `past_length`, and the caller
/// chooses the size of its caches.
inline constexpr const char* kCapacityKey = "com.pippin.max_positions";

struct Bundle {
  std::string asset;  ///< The name of the .aimodel inside it.
  int64_t vocabulary_size;
  int64_t capacity;
};

/// The text of its metadata.json.
std::string encode_bundle(const Bundle& bundle);

bool is_bundle(const std::string& folder);
/// The .aimodel that a bundle holds. For any other folder, that folder.
std::string asset_in(const std::string& folder);

}  // namespace pippin::coreai
