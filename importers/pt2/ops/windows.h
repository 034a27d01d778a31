#pragma once

#include <cstdint>
#include <vector>

#include "graph/compose/windows.h"
#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

// Reads `stride`, `dilation` and `padding`. With no stride, windows are 1 apart, or side by side if `tiles`.
WindowAxes read_window(Call& c, const std::vector<int64_t>& sizes, bool tiles = false);

}  // namespace xg::importers::pt2
