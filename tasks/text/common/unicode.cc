#include "tasks/text/common/unicode.h"

#include <utf8proc.h>

namespace xg::text {

void append_character(std::string& text, char32_t character) {
  if (character < 0x80) return text.push_back(static_cast<char>(character));
  uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(character, bytes));
}

Utf8Prefix utf8_prefix(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size();) {
    const uint8_t lead = bytes[at];
    if (lead < 0x80) {
      ++at;
      continue;
    }
    if (lead < 0xC2 || lead > 0xF4) return {at, 1, false};
    const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    // The second byte rules out long forms, surrogates, and what lies past U+10FFFF.
    const uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    const uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < size; ++i) {
      if (at + i == bytes.size()) return {at, i, true};
      const uint8_t byte = bytes[at + i];
      if (i == 1 ? byte < lowest || byte > highest : !is_continuation_byte(bytes[at + i])) return {at, i, false};
    }
    at += size;
  }
  return {bytes.size(), 0, false};
}

void append_lowercase(std::string& text, char32_t character) {
  // Capitals that are newer than the pinned utf8proc.
  static constexpr struct {
    char32_t first, last, lowercase;
  } kNewer[] = {{0x1C89, 0x1C89, 0x1C8A},   {0xA7CB, 0xA7CB, 0x264},  {0xA7CC, 0xA7CC, 0xA7CD},
                {0xA7CE, 0xA7CE, 0xA7CF},   {0xA7D2, 0xA7D2, 0xA7D3}, {0xA7D4, 0xA7D4, 0xA7D5},
                {0xA7DA, 0xA7DA, 0xA7DB},   {0xA7DC, 0xA7DC, 0x19B},  {0x10D50, 0x10D65, 0x10D70},
                {0x16EA0, 0x16EB8, 0x16EBB}};
  if (character < 0x80) return text.push_back(character >= 'A' && character <= 'Z' ? character + 32 : character);
  for (const auto& [first, last, lowercase] : kNewer) {
    if (character >= first && character <= last) return append_character(text, lowercase + (character - first));
  }
  append_character(text, utf8proc_tolower(character));
  if (character == 0x130) append_character(text, 0x307);  // A dotted capital I keeps its dot.
}

}  // namespace xg::text
