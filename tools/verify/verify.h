#pragma once

#include <string>

#include "base/status.h"
#include "lowering/lower.h"

namespace xg::tools {

struct VerifyReport {
  bool passed = false;
  std::string
      text;  // The first step or pass that departs, if any; for a quantized model, the layers that add the most error.
};

// Lowers a .pt2 or .onnx and runs it beside the reference interpreter, step by step, and then compares its graph as
// imported with that after the passes. With no calls it uses a .pt2's sample inputs, or made-up ones.
Result<VerifyReport> verify(const std::string& source, const lowering::CallSource& calls,
                            const lowering::LowerOptions& options = {}, size_t threads = 0);

}  // namespace xg::tools
