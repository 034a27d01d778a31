#pragma once

#include <memory>
#include <string_view>

#include "base/status.h"
#include "runtime/step.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {

// The kernel for any step that needs no session. `step` has passed the FlatBuffers verifier, and outlives the kernel.
Result<std::unique_ptr<Step>> make_kernel(const fb::Step& step);

// Each is in the file of its job.
std::unique_ptr<Step> make_map(const fb::Map& map);
std::unique_ptr<Step> make_copy();
std::unique_ptr<Step> make_gather();
std::unique_ptr<Step> make_scatter(const fb::Scatter& scatter);
std::unique_ptr<Step> make_reduce(const fb::Reduce& reduce);
std::unique_ptr<Step> make_mean();
std::unique_ptr<Step> make_softmax();
std::unique_ptr<Step> make_bilinear_resize(bool aligns_corners);
std::unique_ptr<Step> make_scan(const fb::Scan& scan);
std::unique_ptr<Step> make_sort(const fb::Sort& sort);
std::unique_ptr<Step> make_normalize(const fb::Normalize& normalize);
std::unique_ptr<Step> make_attention(const fb::Attention& attention);
std::unique_ptr<Step> make_rope(const fb::Rope& rope);
std::unique_ptr<Step> make_quantized_matmul(const fb::QuantizedMatmul& matmul);
std::unique_ptr<Step> make_double_product();
std::unique_ptr<Step> make_resample();
std::unique_ptr<Step> make_recurrent(const fb::Recurrent& recurrent);
std::unique_ptr<Step> make_fourier(const fb::Fourier& fourier);
std::unique_ptr<Step> make_measure(const fb::Measure& measure);
std::unique_ptr<Step> make_check(const fb::Check& check);

// The Highway target that the kernels run on, such as "AVX2".
std::string_view simd_target();

}  // namespace xg::runtime
