#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "base/os/system.h"
#include "base/text.h"

namespace xg::os {
namespace {

FileFacts facts_in(const struct stat& about) {
#ifdef __APPLE__
  const timespec written = about.st_mtimespec;
#else
  const timespec written = about.st_mtim;
#endif
  return {S_ISDIR(about.st_mode),
          S_ISREG(about.st_mode),
          static_cast<uint64_t>(about.st_size),
          {written.tv_sec, written.tv_nsec},
          {static_cast<uint64_t>(about.st_dev), about.st_ino}};
}

int64_t transfer(const auto& call, int descriptor, uint64_t offset, auto bytes) {
  for (;;) {
    const ssize_t count =
        call(descriptor, bytes.data(), std::min<size_t>(bytes.size(), INT32_MAX), static_cast<off_t>(offset));
    if (count >= 0 || errno != EINTR) return count;
  }
}

// The owner is kept where we may give the file away. A group that cannot be kept must not pass its rights to ours.
void copy_permissions(const struct stat& from, int to) {
  const bool has_group =
      fchown(to, from.st_uid, from.st_gid) == 0 || fchown(to, static_cast<uid_t>(-1), from.st_gid) == 0;
  fchmod(to, from.st_mode & (has_group ? 0777 : 0707));  // Some file systems have no modes.
}

std::string link_to(int descriptor) { return cat("/proc/self/fd/", descriptor); }

int open_unnamed([[maybe_unused]] const std::string& folder, [[maybe_unused]] mode_t mode) {
#if defined(O_TMPFILE) && !defined(__ANDROID__)  // Android's policy forbids the link that would name it.
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  if (descriptor < 0 || access(link_to(descriptor).c_str(), F_OK) == 0) return descriptor;
  close(descriptor);
#endif
  return -1;
}

int create(const std::string& path, mode_t mode) {
  return open(path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
}

}  // namespace

std::string last_error() { return std::generic_category().message(errno); }

std::optional<FileFacts> facts_of(int descriptor) {
  struct stat about{};
  return fstat(descriptor, &about) == 0 ? std::optional(facts_in(about)) : std::nullopt;
}

std::optional<FileFacts> facts_of(const std::string& path) {
  struct stat about{};
  return stat(path.c_str(), &about) == 0 ? std::optional(facts_in(about)) : std::nullopt;
}

// Even if nothing is there yet.
std::optional<std::string> follow_links(std::string path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    std::string target(PATH_MAX, '\0');
    const ssize_t length = readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) return path;
    target.resize(static_cast<size_t>(length));
    path = target.starts_with('/') ? target : folder_of(path) + target;
  }
  errno = ELOOP;
  return std::nullopt;
}

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

std::string temporary_folder() {
  const char* variable = std::getenv("TMPDIR");
  return variable != nullptr && *variable != '\0' ? variable : "/tmp";
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
int open_to_read(const std::string& path) { return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK); }
int duplicate(int descriptor) { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); }
void close_file(int descriptor) { close(descriptor); }

int64_t read_at(int descriptor, uint64_t offset, std::span<std::byte> into) {
  return transfer(pread, descriptor, offset, into);
}

int64_t write_at(int descriptor, uint64_t offset, std::span<const std::byte> bytes) {
  return transfer(pwrite, descriptor, offset, bytes);
}

bool set_size(int descriptor, uint64_t size) { return ftruncate(descriptor, static_cast<off_t>(size)) == 0; }

int create_private(const std::string& path) { return create(path, 0600); }

Draft begin_draft(const std::string& scratch_path, const std::string& destination) {
  struct stat replaced{};
  const bool replaces = stat(destination.c_str(), &replaced) == 0;
  const mode_t mode = replaces ? 0600 : 0666;
  Draft draft = {open_unnamed(folder_of(destination), mode)};
  if (draft.descriptor < 0) {
    draft.descriptor = create(scratch_path, mode);
    draft.has_name = draft.descriptor >= 0;
  }
  if (replaces && draft.descriptor >= 0) copy_permissions(replaced, draft.descriptor);
  return draft;
}

bool publish(Draft& draft, const std::string& scratch_path, const std::string& destination) {
  if (fsync(draft.descriptor) != 0) return false;
  draft.has_name = draft.has_name || linkat(AT_FDCWD, link_to(draft.descriptor).c_str(), AT_FDCWD, scratch_path.c_str(),
                                            AT_SYMLINK_FOLLOW) == 0;
  return draft.has_name && std::rename(scratch_path.c_str(), destination.c_str()) == 0;
}

}  // namespace xg::os
