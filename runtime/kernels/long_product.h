#pragma once

#include <cstdint>
#include <memory>

#include "runtime/step.h"

namespace xg::runtime {

// A float32 sum that takes one term after another drifts as it grows: by 2% after two million alike. A product of more
// terms than this is summed in parts, and the parts in float64.
inline constexpr int64_t kLongestPlainProduct = 16384;
inline constexpr int64_t kProductPart = 512;

// Such a product of float32 [..., M, K] or [K], and [..., K, N], whose leading axes broadcast. An optional third input
// is a dense bias [N]. The output is dense. The caller has checked the shapes.
std::unique_ptr<Step> make_long_product();

}  // namespace xg::runtime
