#include "report/html.h"

#include "base/format.h"
#include "base/words.h"

namespace pippin::html {

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    const bool is_markup = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    safe += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return safe;
}

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>\n", tag, escaped(text));
}

std::string table(const Row& headings, const std::vector<Row>& rows) {
  if (rows.empty()) return element("p", "None.");
  std::string html = "<table><tr>";
  for (const std::string& heading : headings) html += element("th", heading);
  for (const Row& row : rows) {
    html += "</tr><tr>";
    for (const std::string& cell : row) html += element("td", cell);
  }
  return html + "</tr></table>\n";
}

}  // namespace pippin::html
