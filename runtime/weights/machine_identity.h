#pragma once

#include <string>

namespace xg::runtime {

// Bytes that change with this code's build, XNNPACK's build, and the CPU's model and features: with anything that the
// layout of packed weights depends on. Empty if the build cannot be told from another.
std::string machine_identity();

}  // namespace xg::runtime
