#pragma once

#include <optional>

#include "runtime/session/session.h"
#include "tools/verify/verify.h"

namespace xg::tools {

// Makes the calls that an exporter stored with the model, and compares with its source's answers. Nothing if it has
// none. The blob "replay.json" lists them; see docs/file-format.md.
std::optional<VerifyReport> replay(runtime::Session& session);

}  // namespace xg::tools
