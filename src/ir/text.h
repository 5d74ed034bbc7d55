// The text form of a graph, for tests and for looking at what passes did:
//
//   (%x: f32[n,4]) {
//     %0 = const() value=f32[]{2}
//     %1: f32[n,4] = binary(%x, %0) kind=mul
//     return %1
//   }
//
// Attributes with default values may be left out, and so may the types of a node's results, which
// are inferred again. Regions follow their node in the same form.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/builder.h"

namespace pippin {

/// Constants of more than `most_elements` print as {...}, which does not parse.
std::string print_graph(const Graph& graph, int64_t most_elements = 64);
/// An op's name with those of its attributes that are not at their defaults.
std::string print_op(const Op& op, int64_t most_elements = 0);

Graph parse_graph(std::string_view text, std::span<const OpInfo* const> ops,
                  const Folder* folder = nullptr);

}  // namespace pippin
