#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "graph/graph.h"

namespace xg::graph {

// The input axis from which a symbol is read: its length is factor * symbol + offset.
struct SymbolSource {
  std::shared_ptr<const SizeAtom> symbol;
  size_t input;
  size_t axis;
  int64_t factor;
  int64_t offset;
};

// The first such axis for each symbol.
std::vector<SymbolSource> symbol_sources(const std::vector<Port>& inputs);
inline std::vector<SymbolSource> symbol_sources(const Graph& graph) { return symbol_sources(graph.inputs); }

}  // namespace xg::graph
