#pragma once

#include <string>

namespace xg::tools {

// A new name in the system's folder for temporary files. Whatever has that name is removed with this object.
class TemporaryPath {
 public:
  TemporaryPath();
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace xg::tools
