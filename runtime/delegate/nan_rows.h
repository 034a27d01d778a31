#pragma once

#include "runtime/step.h"
#include "schema/xnn/checked_graph.h"

namespace xg::runtime {

// XNNPACK quantizes a row that holds a NaN or an infinity to ordinary integers. For each such row of the input, this
// makes that row of every output NaN, as in PyTorch. `quantized` is the qdint8 value, which says what a row is.
void mark_nan_rows(const StepContext& context, const xnn::Value& quantized);

}  // namespace xg::runtime
