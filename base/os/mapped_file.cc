#include "base/os/mapped_file.h"

#include <algorithm>
#include <utility>

#include "base/checked.h"
#include "base/os/system.h"

namespace xg {
namespace {

Status changed() { return failure(Code::kIo, "the file has been written to since it was opened"); }

}  // namespace

Status io_failure(std::string_view action, std::string_view path) {
  const std::string cause = os::last_error();
  return failure(Code::kIo, "cannot ", action, " ", path, ": ", cause);
}

Result<MappedFile::Stamp> MappedFile::read_stamp(int descriptor) {
  const std::optional<os::FileFacts> facts = os::facts_of(descriptor);
  if (!facts) return io_failure("read", "the file descriptor");
  if (facts->is_folder) return failure(Code::kIo, "it is a folder, not a file");
  if (!facts->is_regular) return failure(Code::kIo, "it is not a regular file");
  return Stamp{static_cast<int64_t>(facts->size), facts->written[0], facts->written[1]};
}

Result<MappedFile> MappedFile::open(const std::string& path) {
  const int descriptor = os::open_to_read(path);
  if (descriptor < 0) return io_failure("open", path);
  const Result<Stamp> stamp = read_stamp(descriptor);
  Result<MappedFile> file = stamp.ok() ? open(descriptor, 0, (*stamp)[0]) : stamp.status();
  os::close_file(descriptor);
  if (!file.ok()) return file.status().within(cat("cannot open ", path));
  return file;
}

Result<MappedFile> MappedFile::open(int descriptor, uint64_t offset, uint64_t length) {
  XG_ASSIGN(const Stamp stamp, read_stamp(descriptor));
  const auto size = static_cast<uint64_t>(stamp[0]);
  if (!fits(offset, length, size)) {
    return failure(Code::kInvalidArgument, length, " bytes at offset ", offset, " do not fit in a file of ", size,
                   " bytes");
  }
  MappedFile file;
  if (length == 0) return file;
  const size_t lead = offset % os::mapping_granularity();
  if (length > SIZE_MAX - lead) return failure(Code::kOutOfMemory, "the file is too large for this address space");
  file.pages_ = os::map_file(descriptor, offset - lead, static_cast<size_t>(lead + length));
  if (file.pages_.empty()) return io_failure("map", "the file");
  file.bytes_ = file.pages_.subspan(lead);
  file.descriptor_ = os::duplicate(descriptor);
  if (file.descriptor_ < 0) return io_failure("keep", "the file open");
  file.offset_ = offset;
  file.stamp_ = stamp;
  return file;
}

MappedFile::MappedFile(MappedFile&& other) noexcept { *this = std::move(other); }

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(offset_, other.offset_);
  std::swap(stamp_, other.stamp_);
  std::swap(pages_, other.pages_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  os::unmap_file(pages_);
  if (descriptor_ >= 0) os::close_file(descriptor_);
}

bool MappedFile::holds(Bytes part) const {
  const size_t offset = reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(bytes_.data());
  return !part.empty() && fits(offset, part.size(), bytes_.size());
}

Status MappedFile::copy(Bytes part, std::byte* to) const {
  if (!holds(part)) {
    std::copy(part.begin(), part.end(), to);
    return {};
  }
  while (!part.empty()) {
    const int64_t count = os::read_at(descriptor_, offset_ + (part.data() - bytes_.data()), {to, part.size()});
    if (count <= 0) return count == 0 ? changed() : io_failure("read", "the file");
    part = part.subspan(count);
    to += count;
  }
  return {};
}

Status MappedFile::check_unchanged() const {
  if (descriptor_ < 0) return {};
  XG_ASSIGN(const Stamp stamp, read_stamp(descriptor_));
  return stamp == stamp_ ? Status() : changed();
}

void MappedFile::release(Bytes part) const {
  if (!holds(part)) return;
  const auto offset = static_cast<size_t>(part.data() - pages_.data());
  const size_t begin = offset - offset % os::page_size();
  os::forget_pages(pages_.subspan(begin, offset + part.size() - begin));
}

}  // namespace xg
