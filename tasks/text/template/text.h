#pragma once

// Python's strings. Each character remembers whether a user wrote it, however it is cut and joined.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/text/template/budget.h"

namespace xg::text::jinja {

struct Character {
  uint32_t code : 31;
  uint32_t is_users : 1;

  bool operator==(const Character& other) const { return code == other.code; }
};

using Text = std::vector<Character, Charged<Character>>;
using TextView = std::span<const Character>;

inline constexpr size_t kNowhere = SIZE_MAX;

// `utf8` is valid.
void append(Text& text, std::string_view utf8, bool is_users = false);
inline void append(Text& text, TextView more) { text.insert(text.end(), more.begin(), more.end()); }
std::string to_utf8(TextView text);
bool spells(TextView text, std::string_view ascii);

size_t index_of(TextView text, TextView part, size_t from = 0);
Text replace(TextView text, TextView from, TextView to, int64_t most);

bool is_space(char32_t character);  // As str.isspace().
bool is_printable(char32_t character);
bool is_line_break(char32_t character);

// Without `characters`, strips white space.
TextView strip(TextView text, const Text* characters, bool left, bool right);

Text to_upper(TextView text);
Text to_lower(TextView text);
Text capitalize(TextView text);
Text to_title(TextView text);  // As str.title().

}  // namespace xg::text::jinja
