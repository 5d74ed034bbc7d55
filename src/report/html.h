// The parts of a page. Whatever comes from a file or a user goes through `escaped`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pippin::html {

using Row = std::vector<std::string>;

std::string escaped(std::string_view text);
std::string element(std::string_view tag, std::string_view text);
std::string table(const Row& headings, const std::vector<Row>& rows);

}  // namespace pippin::html
