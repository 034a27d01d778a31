#pragma once

#include <span>
#include <vector>

#include "lowering/calibration/call.h"

namespace xg::tools {

// Calls that feed a decoder `count` made-up tokens from position `start`, at most `batch` at a time. The decoder takes
// token ids, and perhaps their positions or the first one's. Throws if `inputs` are not of that form.
std::vector<lowering::Inputs> decoder_calls(std::span<const runtime::PortInfo> inputs, int64_t start, int64_t count,
                                            int64_t batch);

}  // namespace xg::tools
