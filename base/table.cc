#include "base/table.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/text.h"

namespace xg {

std::string format_table(std::string_view alignment, std::vector<TableRow> rows) {
  // One long cell should not push every row across the screen.
  constexpr size_t kWidestColumn = 60;
  std::vector<size_t> widths(alignment.size());
  for (TableRow& row : rows) {
    row.resize(alignment.size());
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = one_line(row[column]);
      widths[column] = std::max(widths[column], std::min(row[column].size(), kWidestColumn));
    }
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - std::min(widths[column], row[column].size()), ' ');
      line += alignment[column] == 'r' ? cat("  ", padding, row[column]) : cat("  ", row[column], padding);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

std::string format_fixed(double number, int decimals) {
  std::array<char, 64> digits{};
  std::snprintf(digits.data(), digits.size(), "%.*f", decimals, number);
  return digits.data();
}

std::string one_line(std::string_view text) {
  std::string line;
  for (const char letter : printable(text)) {
    if (letter == '\n') {
      line += "\\x0a";
    } else {
      line += letter;
    }
  }
  return line;
}

}  // namespace xg
