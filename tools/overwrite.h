#pragma once

#include <string>
#include <vector>

namespace xg::tools {

// Throws if writing `output` would replace one of `inputs`, under whatever name.
void refuse_overwriting(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace xg::tools
