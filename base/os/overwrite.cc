#include "base/os/overwrite.h"

#include <map>

#include "base/os/system.h"

namespace xg {

Status refuse_overwriting(const std::vector<std::string>& outputs, const std::vector<std::string>& inputs) {
  std::map<std::array<uint64_t, 2>, const std::string*> existing;
  for (const std::string& output : outputs) {
    if (const std::optional<os::FileFacts> file = os::facts_of(output)) existing.emplace(file->identity, &output);
  }
  for (const std::string& input : inputs) {
    const std::optional<os::FileFacts> file = os::facts_of(input);
    const auto found = file ? existing.find(file->identity) : existing.end();
    if (found != existing.end())
      return failure(Code::kInvalidArgument, "writing ", *found->second, " would overwrite the input ", input);
  }
  return {};
}

}  // namespace xg
