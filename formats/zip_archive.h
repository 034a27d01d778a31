#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/os/mapped_file.h"

namespace xg::formats {

// Bytes, and whatever keeps them alive.
struct SharedBytes {
  Bytes bytes;
  std::shared_ptr<const void> owner;
};

SharedBytes map_file(const std::string& path);

// Reads stored and deflated entries of a zip or zip64 file. Throws Error on anything else.
class ZipArchive {
 public:
  explicit ZipArchive(SharedBytes file);

  static bool looks_like_zip(Bytes file);

  // In the order of the central directory, without folders.
  const std::vector<std::string>& names() const { return names_; }
  bool contains(std::string_view name) const;

  // A stored entry is a view of the file, and a deflated one is inflated. The CRC is tested if `check_crc`.
  SharedBytes read(std::string_view name, bool check_crc = true) const;

 private:
  struct Entry {
    uint64_t header_offset = 0;
    uint64_t packed_size = 0;
    uint64_t size = 0;
    uint32_t crc = 0;
    uint16_t method = 0;
  };

  SharedBytes file_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace xg::formats
