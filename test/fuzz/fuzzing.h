#pragma once

// What the fuzzers share. A refusal is a right answer; an internal error is a finding, like a crash.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/status.h"

namespace xg::test {

inline void require_no_fault(const Status& status) {
  if (status.code() != Code::kInternal) return;
  std::fprintf(stderr, "%s\n", printable(status.message()).c_str());
  std::abort();
}

inline std::vector<std::byte> copy_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

// A path in a folder of this process's own.
inline std::string scratch_path(const std::string& name) {
  static const struct Folder {
    std::filesystem::path path = std::filesystem::temp_directory_path() / cat("xnngraph-fuzz-", getpid());
    Folder() { std::filesystem::create_directory(path); }
    ~Folder() { std::filesystem::remove_all(path); }
  } kFolder;
  return kFolder.path / name;
}

inline std::string write_scratch(const std::string& name, std::string_view content) {
  std::string path = scratch_path(name);
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

}  // namespace xg::test
