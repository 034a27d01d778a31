#include "base/os/folders.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <ctime>

namespace xg {
namespace {

double seconds_of(timespec time) { return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9; }

double last_use(const struct stat& about) {
#ifdef __APPLE__
  return std::max(seconds_of(about.st_atimespec), seconds_of(about.st_mtimespec));
#else
  return std::max(seconds_of(about.st_atim), seconds_of(about.st_mtim));
#endif
}

}  // namespace

std::vector<FileEntry> list_files(const std::string& folder) {
  std::vector<FileEntry> files;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return files;
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  while (const dirent* entry = readdir(listing)) {
    struct stat about{};
    if (fstatat(dirfd(listing), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(about.st_mode)) continue;
    files.push_back({entry->d_name, static_cast<uint64_t>(about.st_size), seconds_of(now) - last_use(about)});
  }
  closedir(listing);
  return files;
}

void make_folders(const std::string& folder) {
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    mkdir(folder.substr(0, end).c_str(), 0777);
  }
}

void remove_file(const std::string& path) { unlink(path.c_str()); }

void mark_used(const std::string& path) {
  std::array<timespec, 2> times = {{{}, {0, UTIME_OMIT}}};
  clock_gettime(CLOCK_REALTIME, times.data());
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

}  // namespace xg
