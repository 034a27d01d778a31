#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace xg::text {

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

inline bool is_continuation_byte(char byte) { return (byte & 0xC0) == 0x80; }

// These three take valid UTF-8. The first moves `at` past the character.
inline char32_t next_character(std::string_view text, size_t& at) {
  const uint8_t lead = text[at++];
  if (lead < 0x80) return lead;
  int more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  char32_t character = lead & (0x3F >> more);
  while (more-- > 0) character = character << 6 | (text[at++] & 0x3F);
  return character;
}

inline char32_t character_at(std::string_view text, size_t at) { return next_character(text, at); }

inline size_t previous_character(std::string_view text, size_t at) {
  while (is_continuation_byte(text[--at])) {
  }
  return at;
}

void append_character(std::string& text, char32_t character);

// The longest start of some bytes that is UTF-8, and what follows it.
struct Utf8Prefix {
  size_t size;
  size_t bad_size;    // The bytes after it that one U+FFFD stands for.
  bool is_cut_short;  // They are the last, and more could complete them.
};
Utf8Prefix utf8_prefix(std::string_view bytes);
inline bool is_valid_utf8(std::string_view bytes) { return utf8_prefix(bytes).size == bytes.size(); }

// Unicode's White_Space.
inline bool is_white_space(char32_t c) {
  if (c < 0x80) return c == ' ' || (c >= 9 && c <= 13);
  return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 ||
         c == 0x202F || c == 0x205F || c == 0x3000;
}

// As of Unicode 17, without regard to context.
void append_lowercase(std::string& text, char32_t character);

}  // namespace xg::text
