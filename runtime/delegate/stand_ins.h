#pragma once

// Kernels that run a unit without packed weights where XNNPACK would lose accuracy, on any CPU and whatever the
// options.

#include <memory>
#include <span>

#include "runtime/delegate/delegate.h"
#include "runtime/step.h"

namespace xg::runtime {

// Null if XNNPACK is right at these shapes. The step takes the unit's operands.
Result<std::unique_ptr<Step>> make_stand_in(const xnn::CheckedGraph& graph, const Unit& unit,
                                            std::span<const xnn::Shape> shapes);

}  // namespace xg::runtime
