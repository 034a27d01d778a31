#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace xg {

// Fails if writing one of `outputs` would replace one of `inputs`, under whatever name.
Status refuse_overwriting(const std::vector<std::string>& outputs, const std::vector<std::string>& inputs);

}  // namespace xg
