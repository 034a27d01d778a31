#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace xg {

struct FileEntry {
  std::string name;
  uint64_t bytes = 0;
  double idle_seconds = 0;  // Since it was written or marked as used.
};

// The regular files of a folder; none if it cannot be read.
std::vector<FileEntry> list_files(const std::string& folder);

// These do what they can. A failure shows when the file is next used.
void make_folders(const std::string& folder);
void remove_file(const std::string& path);
void mark_used(const std::string& path);

// Absolute and without links; or `path` itself if it leads nowhere.
std::string real_path(const std::string& path);

}  // namespace xg
