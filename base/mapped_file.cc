#include "base/mapped_file.h"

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

Result<uint64_t> regular_file_size(int descriptor) {
  struct stat about{};
  if (fstat(descriptor, &about) != 0) return io_failure("read", "the file descriptor");
  if (S_ISDIR(about.st_mode)) return failure(Code::kIo, "it is a folder, not a file");
  if (!S_ISREG(about.st_mode)) return failure(Code::kIo, "it is not a regular file");
  return static_cast<uint64_t>(about.st_size);
}

Result<MappedFile> map_whole(int descriptor) {
  XG_ASSIGN(const uint64_t size, regular_file_size(descriptor));
  return MappedFile::open(descriptor, 0, size);
}

}  // namespace

Status io_failure(std::string_view action, std::string_view path) {
  const std::string cause = std::generic_category().message(errno);
  return failure(Code::kIo, "cannot ", action, " ", path, ": ", cause);
}

Result<MappedFile> MappedFile::open(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return io_failure("open", path);
  Result<MappedFile> file = map_whole(descriptor);
  close(descriptor);
  if (!file.ok()) return file.status().within(cat("cannot open ", path));
  return file;
}

Result<MappedFile> MappedFile::open(int descriptor, uint64_t offset, uint64_t length) {
  XG_ASSIGN(const uint64_t size, regular_file_size(descriptor));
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
  return file;
}

MappedFile::MappedFile(MappedFile&& other) noexcept
    : pages_(std::exchange(other.pages_, {})), bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(pages_, other.pages_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!pages_.empty()) munmap(pages_.data(), pages_.size());
}

void MappedFile::release(Bytes part) const {
  const size_t offset = reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(pages_.data());
  if (part.empty() || !fits(offset, part.size(), pages_.size())) return;
  const size_t begin = offset - offset % page_size();
  madvise(pages_.data() + begin, offset + part.size() - begin, MADV_DONTNEED);
}

}  // namespace xg
