#include "runtime/delegate/nan_rows.h"

#include <algorithm>
#include <cstring>

#include "runtime/kernels/simd/float_loops.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {
namespace {

bool is_finite_row(const TensorView& input, int64_t first, int64_t length) {
  if (input.dtype == DType::kF32) return float_loops().all_finite(input.as<const float>() + first, length);
  constexpr uint16_t kHalfExponent = 0x7C00;
  const uint16_t* row = input.as<const uint16_t>() + first;
  return std::none_of(row, row + length, [](uint16_t bits) { return (bits & kHalfExponent) == kHalfExponent; });
}

}  // namespace

void mark_nan_rows(const StepContext& context, const xnn::Value& quantized) {
  const TensorView& input = context.inputs[0];
  const int64_t length = checked_product(input.shape().last(quantized.nonbatch_dims)).value_or(0);
  if (length == 0) return;
  const int64_t rows = input.elements() / length;
  parallel_for(context, rows, static_cast<double>(length) / 8, [&](int64_t begin, int64_t end, size_t) {
    for (int64_t row = begin; row < end; ++row) {
      if (is_finite_row(input, row * length, length)) continue;
      for (const TensorView& output : context.outputs) {
        const size_t bytes = static_cast<size_t>(output.elements() / rows) * size_of(output.dtype);
        std::memset(output.data + row * bytes, 0xFF, bytes);  // A NaN of any width.
      }
    }
  });
}

}  // namespace xg::runtime
