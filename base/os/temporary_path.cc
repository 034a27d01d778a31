#include "base/os/temporary_path.h"

#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "base/os/mapped_file.h"

namespace xg::tools {

TemporaryPath::TemporaryPath() {
  const char* variable = std::getenv("TMPDIR");
  const std::string folder = variable != nullptr && *variable != '\0' ? variable : "/tmp";
  path_ = folder + "/xnngraph-XXXXXX";
  const int descriptor = mkstemp(path_.data());
  if (descriptor < 0) or_throw(io_failure("create a temporary file in", folder));
  close(descriptor);
}

TemporaryPath::~TemporaryPath() { unlink(path_.c_str()); }

}  // namespace xg::tools
