#include "base/os/temporary_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/os/mapped_file.h"

namespace xg {

NamelessFile::~NamelessFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

Result<TemporaryPath> TemporaryPath::create() {
  const char* variable = std::getenv("TMPDIR");
  const std::string folder = variable != nullptr && *variable != '\0' ? variable : "/tmp";
  std::string path = folder + "/xnngraph-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return io_failure("create a temporary file in", folder);
  close(descriptor);
  return TemporaryPath(std::move(path));
}

TemporaryPath::~TemporaryPath() {
  if (!path_.empty()) unlink(path_.c_str());
}

Result<NamelessFile> TemporaryPath::open() const {
  const int descriptor = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return io_failure("open", path_);
  return NamelessFile(descriptor);
}

}  // namespace xg
