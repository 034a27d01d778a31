#include "tools/overwrite.h"

#include <sys/stat.h>

#include "base/error.h"

namespace xg::tools {

void refuse_overwriting(const std::string& output, const std::vector<std::string>& inputs) {
  struct stat written{};
  if (stat(output.c_str(), &written) != 0) return;
  for (const std::string& input : inputs) {
    struct stat read{};
    if (stat(input.c_str(), &read) == 0 && read.st_dev == written.st_dev && read.st_ino == written.st_ino) {
      fail(Code::kInvalidArgument, "writing ", output, " would overwrite the input ", input);
    }
  }
}

}  // namespace xg::tools
