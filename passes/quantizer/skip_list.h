#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace xg::passes {

// A node's module path, or its name if it belongs to no module.
const std::string& place_of(graph::Value node);

// The nodes that the user keeps in float. A pattern is a glob that names a module, with all inside it. One that matches
// no path from the start may leave out the outer modules.
class SkipList {
 public:
  // Throws if a pattern matches none of the nodes.
  SkipList(const std::vector<std::string>& patterns, const graph::Values& nodes);

  bool contains(graph::Value node) const;
  std::vector<std::string> patterns_among(const graph::Values& nodes) const;  // Those that match any.

 private:
  std::vector<std::string> patterns_;
};

}  // namespace xg::passes
