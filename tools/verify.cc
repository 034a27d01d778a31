#include "tools/verify.h"

namespace xg::tools {

Result<VerifyReport> verify(const std::string& source, const CallSource& /*calls*/, const LowerOptions& /*options*/,
                            size_t /*threads*/) {
  return failure(Code::kUnsupported, source, ": this build cannot verify a .pt2 file");
}

}  // namespace xg::tools
