#pragma once

// Arrays and files as the calls that calibration and verification take.

#include <functional>
#include <string>
#include <vector>

#include "lowering/calibration/call.h"
#include "lowering/lower.h"

namespace xg::lowering {

// `read(index)` gives a call's arrays, named as for bind_call(). `labels` has a name for each call, for messages.
CallSource call_source(std::vector<std::string> labels, std::function<std::vector<formats::Array>(size_t)> read,
                       Notify notify);

CallSource call_files(const std::vector<std::string>& paths, Notify notify);

}  // namespace xg::lowering
