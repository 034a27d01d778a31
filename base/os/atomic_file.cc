#include "base/os/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdio>
#include <utility>

namespace xg {
namespace {

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

std::string scratch_path_beside(const std::string& path) {
  static std::atomic<unsigned> counter = 0;
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return cat(folder_of(path), ".xnngraph-", getpid(), "-", counter++, "-", now, ".tmp");
}

// Where symbolic links lead, even if nothing is there yet.
Result<std::string> follow_links(std::string path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    std::string target(PATH_MAX, '\0');
    const ssize_t length = readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) return path;
    target.resize(static_cast<size_t>(length));
    path = target.starts_with('/') ? target : folder_of(path) + target;
  }
  errno = ELOOP;
  return io_failure("write", path);
}

// The owner is kept where we may give the file away. A group that cannot be kept must not pass its rights to ours.
void copy_permissions(const struct stat& from, int to) {
  const bool has_group =
      fchown(to, from.st_uid, from.st_gid) == 0 || fchown(to, static_cast<uid_t>(-1), from.st_gid) == 0;
  fchmod(to, from.st_mode & (has_group ? 0777 : 0707));  // Some file systems have no modes.
}

std::string link_to(int descriptor) { return cat("/proc/self/fd/", descriptor); }

// A file without a name leaves nothing behind when the process is killed. Not every system has them.
int open_unnamed([[maybe_unused]] const std::string& folder, [[maybe_unused]] mode_t mode) {
#if defined(O_TMPFILE) && !defined(__ANDROID__)  // Android's policy forbids the link that would name it.
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  if (descriptor < 0 || access(link_to(descriptor).c_str(), F_OK) == 0) return descriptor;
  close(descriptor);
#endif
  return -1;
}

}  // namespace

Result<AtomicFile> AtomicFile::create(const std::string& path) {
  struct stat about{};
  const bool replaces = stat(path.c_str(), &about) == 0;
  if (replaces && !S_ISREG(about.st_mode)) {
    return failure(Code::kIo, "cannot write ", path,
                   S_ISDIR(about.st_mode) ? ": it is a folder" : ": it is not a regular file");
  }
  AtomicFile file;
  XG_ASSIGN(file.path_, follow_links(path));
  const mode_t mode = replaces ? 0600 : 0666;
  file.descriptor_ = open_unnamed(folder_of(file.path_), mode);
  if (file.descriptor_ < 0) {
    std::string scratch = scratch_path_beside(file.path_);
    file.descriptor_ = open(scratch.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (file.descriptor_ < 0) return io_failure("write", path);
    file.scratch_path_ = std::move(scratch);
  }
  if (replaces) copy_permissions(about, file.descriptor_);
  return file;
}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::move(other.path_)),
      scratch_path_(std::exchange(other.scratch_path_, {})),
      descriptor_(std::exchange(other.descriptor_, -1)),
      size_(other.size_) {}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!scratch_path_.empty()) unlink(scratch_path_.c_str());
}

Status AtomicFile::append(Bytes bytes) { return overwrite(size_, bytes); }

Status AtomicFile::overwrite(uint64_t offset, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return io_failure("write", path_);
    bytes = bytes.subspan(written);
    offset += written;
  }
  size_ = std::max(size_, offset);
  return {};
}

Status AtomicFile::read(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return io_failure("read back", path_);
    into = into.subspan(count);
    offset += count;
  }
  return {};
}

Status AtomicFile::truncate(uint64_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) return io_failure("write", path_);
  size_ = size;
  return {};
}

Status AtomicFile::commit() {
  if (fsync(descriptor_) != 0) return io_failure("write", path_);
  if (scratch_path_.empty()) {
    std::string scratch = scratch_path_beside(path_);
    if (linkat(AT_FDCWD, link_to(descriptor_).c_str(), AT_FDCWD, scratch.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return io_failure("write", path_);
    }
    scratch_path_ = std::move(scratch);
  }
  if (std::rename(scratch_path_.c_str(), path_.c_str()) != 0) return io_failure("write", path_);
  scratch_path_.clear();
  return {};
}

}  // namespace xg
