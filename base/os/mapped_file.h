#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/status.h"

namespace xg {

using Bytes = std::span<const std::byte>;

// A read-only mapping of a file, or of a part of one. Whoever writes to the file changes the mapping, and to touch a
// page that has been cut off ends the process. So what must last is copied.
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

  bool holds(Bytes part) const;
  // Copies a part of the mapping by reading the file. Any other bytes are simply copied.
  Status copy(Bytes part, std::byte* to) const;
  // Fails if the file has been written to since it was opened.
  Status check_unchanged() const;

 private:
  using Stamp = std::array<int64_t, 3>;  // The size, and the time of the last write.

  static Result<Stamp> read_stamp(int descriptor);

  int descriptor_ = -1;
  uint64_t offset_ = 0;
  Stamp stamp_{};
  std::span<std::byte> pages_;
  Bytes bytes_;
};

// A kIo failure: what was tried, and the system's words for why it failed.
Status io_failure(std::string_view action, std::string_view path);

}  // namespace xg
