#pragma once

// The export writes sizes, ranges and guards as Python expressions: SymPy's constructor calls, or infix source.

#include <functional>
#include <string>
#include <string_view>

#include "graph/size.h"
#include "importers/pt2/archive/program.h"

namespace xg::importers::pt2 {

struct Scope {
  // For Symbol('s0', ...), or a bare s0.
  std::function<graph::Size(const std::string& name)> symbol;
  // For L['x'][0].size()[axis], with the path {"x", "0"}. The axis is -1 where the argument itself is an integer.
  std::function<graph::Size(const LeafPath& path, int64_t axis)> argument;
};

// Conditions give 1 or 0. Refuses what a Size cannot express exactly.
graph::Size parse_expression(std::string_view text, const Scope& scope);

}  // namespace xg::importers::pt2
