// Changes that leave a file well-formed, so that they reach the code behind its parser. Random
// changes to bytes seldom do.
#pragma once

#include <random>
#include <string>
#include <string_view>

namespace pippin::fuzz {

using Random = std::minstd_rand;

/// Drops, repeats, renumbers or changes one field of a protobuf message, at any depth.
std::string with_other_field(std::string_view message, Random& random);
/// Overwrites an aligned number of 4 or 8 bytes.
std::string with_other_word(std::string_view bytes, Random& random);
/// Overwrites a byte with one of MLIR's one-byte numbers, which are odd.
std::string with_other_varint(std::string_view bytes, Random& random);
/// Replaces a decimal number.
std::string with_other_number(std::string_view text, Random& random);

}  // namespace pippin::fuzz
