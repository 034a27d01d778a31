#pragma once

// A .xnng file: this header, the data section, the Program FlatBuffer, and kSpareBytes of zeros. The data comes first
// so that weights can be streamed out before the program that points to them is finished. All is little-endian.

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/limits.h"

namespace xg::schema {

inline constexpr std::array<char, 8> kFileMagic = {'\x89', 'X', 'N', 'N', 'G', '\r', '\n', '\x1A'};
inline constexpr uint32_t kFormatVersion = 1;
inline constexpr size_t kDataAlignment = 64;  // Of the data section, of every extent in it, and of the program.

struct FileHeader {
  std::array<char, 8> magic = kFileMagic;
  uint32_t format_version = kFormatVersion;
  uint32_t reserved = 0;
  uint64_t data_offset = 0;
  uint64_t data_size = 0;
  uint64_t program_offset = 0;
  uint64_t program_size = 0;
  uint64_t data_checksum = 0;     // XXH3, 64 bits, seed 0. Checked before the data is first used.
  uint64_t program_checksum = 0;  // Likewise, and checked at every load.
};
static_assert(sizeof(FileHeader) == kDataAlignment);

}  // namespace xg::schema
