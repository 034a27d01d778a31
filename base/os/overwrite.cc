#include "base/os/overwrite.h"

#include <sys/stat.h>

#include <map>

namespace xg {

Status refuse_overwriting(const std::vector<std::string>& outputs, const std::vector<std::string>& inputs) {
  std::map<std::pair<dev_t, ino_t>, const std::string*> existing;
  struct stat file{};
  for (const std::string& output : outputs) {
    if (stat(output.c_str(), &file) == 0) existing.emplace(std::pair(file.st_dev, file.st_ino), &output);
  }
  for (const std::string& input : inputs) {
    const auto found = stat(input.c_str(), &file) == 0 ? existing.find({file.st_dev, file.st_ino}) : existing.end();
    if (found != existing.end())
      return failure(Code::kInvalidArgument, "writing ", *found->second, " would overwrite the input ", input);
  }
  return {};
}

}  // namespace xg
