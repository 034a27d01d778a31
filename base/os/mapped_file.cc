#include "base/os/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/checked.h"

namespace xg {
namespace {

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

Status changed() { return failure(Code::kIo, "the file has been written to since it was opened"); }

}  // namespace

Status io_failure(std::string_view action, std::string_view path) {
  const std::string cause = std::generic_category().message(errno);
  return failure(Code::kIo, "cannot ", action, " ", path, ": ", cause);
}

Result<MappedFile::Stamp> MappedFile::read_stamp(int descriptor) {
  struct stat about{};
  if (fstat(descriptor, &about) != 0) return io_failure("read", "the file descriptor");
  if (S_ISDIR(about.st_mode)) return failure(Code::kIo, "it is a folder, not a file");
  if (!S_ISREG(about.st_mode)) return failure(Code::kIo, "it is not a regular file");
#ifdef __APPLE__
  return Stamp{about.st_size, about.st_mtimespec.tv_sec, about.st_mtimespec.tv_nsec};
#else
  return Stamp{about.st_size, about.st_mtim.tv_sec, about.st_mtim.tv_nsec};
#endif
}

Result<MappedFile> MappedFile::open(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return io_failure("open", path);
  const Result<Stamp> stamp = read_stamp(descriptor);
  Result<MappedFile> file = stamp.ok() ? open(descriptor, 0, (*stamp)[0]) : stamp.status();
  close(descriptor);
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
  const size_t lead = offset % page_size();
  if (length > SIZE_MAX - lead) return failure(Code::kOutOfMemory, "the file is too large for this address space");
  void* address = mmap(nullptr, lead + length, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  if (address == MAP_FAILED) return io_failure("map", "the file");
  file.pages_ = {static_cast<std::byte*>(address), static_cast<size_t>(lead + length)};
  file.bytes_ = file.pages_.subspan(lead);
  file.descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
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
  if (!pages_.empty()) munmap(pages_.data(), pages_.size());
  if (descriptor_ >= 0) close(descriptor_);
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
    const auto position = static_cast<off_t>(offset_ + (part.data() - bytes_.data()));
    const ssize_t count = pread(descriptor_, to, std::min<size_t>(part.size(), INT32_MAX), position);
    if (count < 0 && errno == EINTR) continue;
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
  const size_t begin = offset - offset % page_size();
  madvise(pages_.data() + begin, offset + part.size() - begin, MADV_DONTNEED);
}

}  // namespace xg
