#pragma once

#include <cstdint>
#include <string>

#include "base/os/mapped_file.h"
#include "base/os/system.h"
#include "base/status.h"

namespace xg {

// An output file that appears whole or not at all. It is written beside its destination and renamed over it, so a
// process that has the old file mapped is not disturbed. It keeps the old file's permissions, and a symbolic link is
// followed.
class AtomicFile {
 public:
  static Result<AtomicFile> create(const std::string& path);
  // Whether a file's name is that of one being written, which a kill leaves behind on some systems.
  static bool is_scratch(std::string_view name) { return name.starts_with(".xnngraph-") && name.ends_with(".tmp"); }

  AtomicFile(AtomicFile&& other) noexcept;
  AtomicFile& operator=(AtomicFile&&) = delete;
  ~AtomicFile();  // Discards the file unless it was committed.

  Status append(Bytes bytes);
  Status overwrite(uint64_t offset, Bytes bytes);
  Status read(uint64_t offset, std::span<std::byte> into) const;
  Status truncate(uint64_t size);
  uint64_t size() const { return size_; }
  int descriptor() const { return draft_.descriptor; }

  // Flushes the file to the disk and gives it its name.
  Status commit();

 private:
  AtomicFile() = default;

  std::string path_;
  std::string scratch_path_;
  os::Draft draft_;
  uint64_t size_ = 0;
};

}  // namespace xg
