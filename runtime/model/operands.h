#pragma once

// Buffers, ports and operands at given sizes. This is where every access is shown to lie inside its buffer.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/model/late_sizes.h"
#include "runtime/model/ports.h"
#include "runtime/tensor_view.h"

namespace xg::fb {
struct Port;
struct Step;
}  // namespace xg::fb

namespace xg::runtime {

Result<uint64_t> measure_buffer(const fb::Method& method, uint32_t buffer, std::span<const int64_t> sizes);
Status check_port_fills_buffer(const fb::Method& method, const fb::Port& port, std::span<const int64_t> sizes);
// Both, for all that are not late. A late buffer gets 0 bytes.
Status measure_buffers(const fb::Method& method, const LateSizes& late, std::span<const int64_t> sizes,
                       std::vector<uint64_t>& bytes);

// Fills in the views of a step's inputs and then its outputs, but for their data.
Status resolve_operands(const fb::Method& method, const fb::Step& step, std::span<const int64_t> sizes,
                        std::span<TensorView> views);

// A dense view, without data.
TensorView dense_view(DType dtype, std::span<const int64_t> shape);

// "step 7 (Gather, in model.embed at model.py:12)"
std::string describe_step(const fb::Method& method, uint32_t index);

}  // namespace xg::runtime
