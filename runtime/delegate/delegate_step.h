#pragma once

#include <memory>
#include <span>

#include "runtime/delegate/delegate.h"
#include "runtime/delegate/xnn_runtime.h"
#include "runtime/step.h"

namespace xg::runtime {

// `packed` is the model's packed weights. It, the delegate and the context's workspace and pool outlive the step.
Result<std::unique_ptr<Step>> make_delegate_step(const Delegate& delegate, std::span<const Bytes> packed,
                                                 const XnnContext& context);

// A step that can be resized but not run, and so needs no weights.
Result<std::unique_ptr<Step>> make_delegate_sizer(const Delegate& delegate);

}  // namespace xg::runtime
