#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "graph/graph.h"
#include "schema/program/program_generated.h"

namespace xg::serializer {

// Writes a graph's symbols, guards and sizes into a method, each expression once.
class SizeTable {
 public:
  SizeTable(const graph::Graph& graph, fb::MethodT& method);

  uint32_t index_of(const graph::Size& size);
  std::vector<uint32_t> indices_of(const graph::Shape& shape);
  std::vector<uint32_t> measured_symbols(const graph::Measure& measure) const;
  // The symbols that it has had to use without knowing where they come from. A body's caller gives those.
  const graph::Shape& caller_symbols() const { return caller_symbols_; }

 private:
  fb::SymbolT& add_symbol(const graph::SizeAtom& atom, fb::SymbolSource source);
  uint32_t index_of(const graph::SizeAtom& atom);
  uint32_t intern(fb::SizeOp op, int64_t a, int64_t b = 0);

  fb::MethodT& method_;
  graph::Shape caller_symbols_;
  std::map<std::string, int64_t> symbols_;
  std::map<std::tuple<fb::SizeOp, int64_t, int64_t>, uint32_t> interned_;
};

}  // namespace xg::serializer
