#pragma once

#include <string>
#include <utility>

#include "base/status.h"

namespace xg {

// A name for a file that no process has made before.
std::string unused_name();

// An open file that has no name, and so cannot be left behind.
class NamelessFile {
 public:
  explicit NamelessFile(int descriptor = -1) : descriptor_(descriptor) {}
  NamelessFile(NamelessFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  NamelessFile& operator=(NamelessFile&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~NamelessFile();

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

// A new name in the system's folder for temporary files. Whatever has that name is removed with this object.
class TemporaryPath {
 public:
  static Result<TemporaryPath> create();
  TemporaryPath(TemporaryPath&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ~TemporaryPath();

  const std::string& path() const { return path_; }
  // For reading, and for longer than the name lasts.
  Result<NamelessFile> open() const;

 private:
  explicit TemporaryPath(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace xg
