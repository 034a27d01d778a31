#pragma once

#include "base/status.h"
#include "runtime/model/model.h"

namespace xg::runtime {

// Sizes every method at its example's shapes and at the largest that its export allows, as a session would, and fails
// where a session would. It reads no weight, and allocates no tensor.
Status check_sizes(const Model& model);

// For one thread, and without the tensors whose sizes depend on data.
Result<uint64_t> example_arena_bytes(const Method& method);

}  // namespace xg::runtime
