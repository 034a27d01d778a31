#pragma once

// Text for a terminal.

#include <string>
#include <string_view>
#include <vector>

namespace xg {

using TableRow = std::vector<std::string>;

// Indented lines in columns. `alignment` has a letter for each column: l or r. Control characters are escaped.
std::string format_table(std::string_view alignment, std::vector<TableRow> rows);

std::string format_fixed(double number, int decimals);

// printable(), with newlines escaped too.
std::string one_line(std::string_view text);

}  // namespace xg
