#include "serializer/size_table.h"

#include <bit>

#include "graph/symbols.h"

namespace xg::serializer {

SizeTable::SizeTable(const graph::Graph& graph, fb::MethodT& method) : method_(method) {
  for (const graph::SymbolSource& source : graph::symbol_sources(graph)) {
    fb::SymbolT& symbol = add_symbol(*source.symbol, fb::SymbolSource::Input);
    symbol.input = static_cast<uint32_t>(source.input);
    symbol.axis = static_cast<uint32_t>(source.axis);
    symbol.factor = source.factor;
    symbol.offset = source.offset;
  }
  for (const graph::Value check : graph.checks) {
    const auto* measure = check->as<graph::Measure>();
    for (const graph::Size& symbol : measure != nullptr ? measure->symbols : graph::Shape())
      add_symbol(*symbol.terms().at(0).factors.at(0), fb::SymbolSource::Measured);
  }
  for (const graph::Guard& guard : graph.guards) {
    fb::GuardT& entry = *method.guards.emplace_back(std::make_unique<fb::GuardT>());
    entry.size = index_of(guard.condition);
    entry.text = guard.text;
  }
}

fb::SymbolT& SizeTable::add_symbol(const graph::SizeAtom& atom, fb::SymbolSource source) {
  symbols_[atom.text] = std::ssize(method_.symbols);
  fb::SymbolT& symbol = *method_.symbols.emplace_back(std::make_unique<fb::SymbolT>());
  symbol.name = atom.text;
  symbol.min = atom.lowest;
  symbol.max = atom.highest;
  symbol.example = atom.example;
  symbol.source = source;
  return symbol;
}

std::vector<uint32_t> SizeTable::measured_symbols(const graph::Measure& measure) const {
  std::vector<uint32_t> indices;
  for (const graph::Size& symbol : measure.symbols)
    indices.push_back(static_cast<uint32_t>(symbols_.at(symbol.text())));
  return indices;
}

uint32_t SizeTable::intern(fb::SizeOp op, int64_t a, int64_t b) {
  const auto [entry, is_new] = interned_.try_emplace({op, a, b}, method_.sizes.size());
  if (is_new) method_.sizes.emplace_back(op, a, b);
  return entry->second;
}

uint32_t SizeTable::index_of(const graph::SizeAtom& atom) {
  using Kind = graph::SizeAtom::Kind;
  if (atom.kind == Kind::kSymbol) {
    if (!symbols_.contains(atom.text)) {
      add_symbol(atom, fb::SymbolSource::Caller);
      caller_symbols_.push_back(
          graph::Size::symbol(atom.text, atom.lowest, atom.highest, atom.example, atom.is_from_data));
    }
    return intern(fb::SizeOp::Symbol, symbols_.at(atom.text));
  }
  const uint32_t a = index_of(atom.a);
  if (atom.kind == Kind::kScale) return intern(fb::SizeOp::Scale, a, std::bit_cast<int64_t>(atom.factor));
  const fb::SizeOp op = atom.kind == Kind::kFloorDivide ? fb::SizeOp::FloorDivide
                        : atom.kind == Kind::kModulo    ? fb::SizeOp::Modulo
                        : atom.kind == Kind::kMinimum   ? fb::SizeOp::Minimum
                                                        : fb::SizeOp::Maximum;
  return intern(op, a, index_of(atom.b));
}

uint32_t SizeTable::index_of(const graph::Size& size) {
  std::optional<uint32_t> sum;
  const auto combine = [&](std::optional<uint32_t>& total, fb::SizeOp op, uint32_t next) {
    total = total ? intern(op, *total, next) : next;
  };
  for (const graph::Size::Term& term : size.terms()) {
    std::optional<uint32_t> product;
    for (const auto& factor : term.factors) combine(product, fb::SizeOp::Multiply, index_of(*factor));
    if (term.coefficient != 1) combine(product, fb::SizeOp::Multiply, intern(fb::SizeOp::Constant, term.coefficient));
    combine(sum, fb::SizeOp::Add, product.value());
  }
  if (!sum || size.constant() != 0) combine(sum, fb::SizeOp::Add, intern(fb::SizeOp::Constant, size.constant()));
  return sum.value();
}

std::vector<uint32_t> SizeTable::indices_of(const graph::Shape& shape) {
  std::vector<uint32_t> indices;
  indices.reserve(shape.size());
  for (const graph::Size& size : shape) indices.push_back(index_of(size));
  return indices;
}

}  // namespace xg::serializer
