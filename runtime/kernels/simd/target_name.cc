#include "runtime/kernels/kernels.h"
#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/simd/target_name.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include <hwy/highway.h>

namespace xg::runtime::HWY_NAMESPACE {
namespace {

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(target_name);

std::string_view simd_target() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace xg::runtime
#endif
