#include "base/os/temporary_file.h"

#include <atomic>
#include <chrono>

#include "base/os/folders.h"
#include "base/os/mapped_file.h"
#include "base/os/system.h"

namespace xg {

std::string unused_name() {
  static std::atomic<unsigned> counter = 0;
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return cat("xnngraph-", os::process_id(), "-", counter++, "-", now);
}

NamelessFile::~NamelessFile() {
  if (descriptor_ >= 0) os::close_file(descriptor_);
}

Result<TemporaryPath> TemporaryPath::create() {
  const std::string folder = os::temporary_folder();
  std::string path = cat(folder, "/", unused_name());
  const int descriptor = os::create_private(path);
  if (descriptor < 0) return io_failure("create a temporary file in", folder);
  os::close_file(descriptor);
  return TemporaryPath(std::move(path));
}

TemporaryPath::~TemporaryPath() {
  if (!path_.empty()) remove_file(path_);
}

Result<NamelessFile> TemporaryPath::open() const {
  const int descriptor = os::open_to_read(path_);
  if (descriptor < 0) return io_failure("open", path_);
  return NamelessFile(descriptor);
}

}  // namespace xg
