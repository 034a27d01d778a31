#pragma once

#include <string>
#include <vector>

namespace xg::tools {

// Throws if writing one of `outputs` would replace one of `inputs`, under whatever name.
void refuse_overwriting(const std::vector<std::string>& outputs, const std::vector<std::string>& inputs);

}  // namespace xg::tools
