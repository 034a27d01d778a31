#pragma once

#include <string>

namespace xg {

// Bytes that differ between builds of the executable or library that holds this code. Empty if the system cannot tell.
std::string build_identity();

}  // namespace xg
