#include "graph/symbols.h"

#include <set>
#include <string>

namespace xg::graph {

std::vector<SymbolSource> symbol_sources(const std::vector<Port>& inputs) {
  std::vector<SymbolSource> sources;
  std::set<std::string> found;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Shape& shape = inputs[input].value->shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::vector<Size::Term>& terms = shape[axis].terms();
      if (terms.size() != 1 || terms[0].factors.size() != 1 || terms[0].coefficient < 0) continue;
      const auto& atom = terms[0].factors[0];
      if (atom->kind != SizeAtom::Kind::kSymbol || !found.insert(atom->text).second) continue;
      sources.push_back({atom, input, axis, terms[0].coefficient, shape[axis].constant()});
    }
  }
  return sources;
}

}  // namespace xg::graph
