#pragma once

#include <array>

#include "base/dtype.h"
#include "executorch/pte_generated.h"

namespace xg::executorch {

// ExecuTorch's number for each DType.
inline constexpr std::array<et::ScalarType, kDTypes.size()> kScalarTypes = {
    et::ScalarType::F32, et::ScalarType::F16, et::ScalarType::BF16, et::ScalarType::F64, et::ScalarType::I8,
    et::ScalarType::U8,  et::ScalarType::I16, et::ScalarType::I32,  et::ScalarType::I64, et::ScalarType::Bool};

}  // namespace xg::executorch
