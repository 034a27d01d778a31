#pragma once

// Byte-level tokens spell each byte as a visible character: itself if it is one, and else the next from U+0100.

#include <array>
#include <cstdint>

namespace xg::text {

inline constexpr auto kCharacterOfByte = [] {
  std::array<char16_t, 256> table{};
  char16_t next = 256;
  for (char16_t byte = 0; byte < 256; ++byte) {
    table[byte] = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD) ? byte : next++;
  }
  return table;
}();

// -1 for a character that spells no byte.
inline constexpr auto kByteOfCharacter = [] {
  std::array<int16_t, 256 + 68> table{};
  for (int16_t& byte : table) byte = -1;
  for (int16_t byte = 0; byte < 256; ++byte) table[kCharacterOfByte[byte]] = byte;
  return table;
}();

}  // namespace xg::text
