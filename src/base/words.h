// Small things to do with text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pippin {

/// The parts between the separators, empty ones included.
std::vector<std::string> split_text(std::string_view text, std::string_view separator);

/// From "0.5", "1/255" or a list of those. Fails on anything else.
std::vector<double> parse_numbers(const std::string& text);

/// Without spaces, tabs and line breaks at its ends.
std::string trimmed(std::string_view text);

/// Of ASCII letters alone.
std::string lower_case(std::string_view text);

/// Whether the name holds one of the lower-case words, in any letter case.
bool mentions(std::string_view name, std::initializer_list<std::string_view> words);

/// In lower case and with its dot, also of a path that ends in a slash.
std::string extension_of(const std::string& path);

/// With an escape such as \x1b for each control character but the line feed, so that no name from a
/// file can steer a terminal.
std::string printable(std::string_view text);

}  // namespace pippin
