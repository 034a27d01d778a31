#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace xg::graph {

inline constexpr const char* kSoleMethodName = "forward";

struct Method {
  std::string name;
  Graph graph;
};

// What one file holds. State of one name is one buffer for all methods, and is marked State::is_shared if there are
// several. Equal constants need no mark: they are stored once.
using Module = std::vector<Method>;

}  // namespace xg::graph
