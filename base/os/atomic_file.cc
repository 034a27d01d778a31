#include "base/os/atomic_file.h"

#include <algorithm>
#include <utility>

#include "base/os/folders.h"
#include "base/os/temporary_file.h"

namespace xg {

Result<AtomicFile> AtomicFile::create(const std::string& path) {
  if (const std::optional<os::FileFacts> replaced = os::facts_of(path); replaced && !replaced->is_regular) {
    return failure(Code::kIo, "cannot write ", path,
                   replaced->is_folder ? ": it is a folder" : ": it is not a regular file");
  }
  const std::optional<std::string> destination = os::follow_links(path);
  if (!destination) return io_failure("write", path);
  AtomicFile file;
  file.path_ = *destination;
  file.scratch_path_ = cat(os::folder_of(file.path_), '.', unused_name(), ".tmp");
  file.draft_ = os::begin_draft(file.scratch_path_, file.path_);
  if (file.descriptor() < 0) return io_failure("write", path);
  return file;
}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::move(other.path_)),
      scratch_path_(std::move(other.scratch_path_)),
      draft_(std::exchange(other.draft_, {})),
      size_(other.size_) {}

AtomicFile::~AtomicFile() {
  if (descriptor() >= 0) os::close_file(descriptor());
  if (draft_.has_name) remove_file(scratch_path_);
}

Status AtomicFile::append(Bytes bytes) { return overwrite(size_, bytes); }

Status AtomicFile::overwrite(uint64_t offset, Bytes bytes) {
  while (!bytes.empty()) {
    const int64_t written = os::write_at(descriptor(), offset, bytes);
    if (written <= 0) return io_failure("write", path_);
    bytes = bytes.subspan(written);
    offset += written;
  }
  size_ = std::max(size_, offset);
  return {};
}

Status AtomicFile::read(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const int64_t count = os::read_at(descriptor(), offset, into);
    if (count <= 0) return io_failure("read back", path_);
    into = into.subspan(count);
    offset += count;
  }
  return {};
}

Status AtomicFile::truncate(uint64_t size) {
  if (!os::set_size(descriptor(), size)) return io_failure("write", path_);
  size_ = size;
  return {};
}

Status AtomicFile::commit() {
  if (!os::publish(draft_, scratch_path_, path_)) return io_failure("write", path_);
  draft_.has_name = false;
  return {};
}

}  // namespace xg
