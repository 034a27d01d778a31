#pragma once

// Buffers, ports and operands at given sizes. This is where every access is shown to lie inside its buffer.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/model/ports.h"
#include "runtime/tensor_view.h"

namespace xg::fb {
struct Step;
}

namespace xg::runtime {

// The bytes of each buffer. Also checks that each port is the whole of its buffer.
Status measure_buffers(const fb::Method& method, std::span<const int64_t> sizes, std::vector<uint64_t>& bytes);

// Fills in the views of a step's inputs and then its outputs, but for their data.
Status resolve_operands(const fb::Method& method, const fb::Step& step, std::span<const int64_t> sizes,
                        std::span<TensorView> views);

// A dense view, without data.
TensorView dense_view(DType dtype, std::span<const int64_t> shape);

// "step 7 (Gather, in model.embed at model.py:12)"
std::string describe_step(const fb::Method& method, uint32_t index);

}  // namespace xg::runtime
