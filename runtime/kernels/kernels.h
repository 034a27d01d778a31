#pragma once

#include <memory>
#include <string_view>

#include "base/status.h"
#include "runtime/step.h"

namespace xg::fb {
struct Step;
}

namespace xg::runtime {

// The kernel for any step but a delegate. `step` has passed the FlatBuffers verifier, and outlives the kernel.
Result<std::unique_ptr<Step>> make_kernel(const fb::Step& step);

// The Highway target that the kernels run on, such as "AVX2".
std::string_view simd_target();

}  // namespace xg::runtime
