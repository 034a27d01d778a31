#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/status.h"

namespace xg {

using Bytes = std::span<const std::byte>;

// A read-only mapping of a file, or of a part of one.
class MappedFile {
 public:
  static Result<MappedFile> open(const std::string& path);
  // The descriptor stays the caller's, and may be closed at once.
  static Result<MappedFile> open(int descriptor, uint64_t offset, uint64_t length);

  MappedFile() = default;
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) noexcept;
  ~MappedFile();

  Bytes bytes() const { return bytes_; }

  // Gives the pages that hold `part` back to the system. They stay readable, and are read again on demand.
  void release(Bytes part) const;

 private:
  std::span<std::byte> pages_;
  Bytes bytes_;
};

// A kIo failure: what was tried, and the system's words for errno.
Status io_failure(std::string_view action, std::string_view path);

}  // namespace xg
