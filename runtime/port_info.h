#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/model.h"

namespace xg::runtime {

// The inputs, then the outputs. `example` is the size table at the export's example.
std::vector<PortInfo> describe_ports(const fb::Method& method, std::span<const int64_t> example);

}  // namespace xg::runtime
