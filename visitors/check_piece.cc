// The validator knows every limit of XNNPACK, so the visitors need not repeat them: whatever lowers will load.

#include <algorithm>

#include "base/error.h"
#include "graph/queries.h"
#include "schema/xnn/shapes.h"
#include "schema/xnn/validator.h"
#include "visitors/delegate_graph.h"

namespace xg::visitors {
namespace {

using graph::Value;

// The validator's message is about the node at a position in an XNNGraph, which a user of lowering never sees.
Status without_position(const Status& status) {
  const size_t end = status.message().find(')');
  if (status.ok() || end == std::string::npos) return status;
  const size_t start = status.message().find('(');
  return {status.code(), status.message().substr(start + 1, end - start - 1) + status.message().substr(end + 1)};
}

xnn::Constant describe_constant(const DelegateGraph& delegate, Value data) {
  const bool is_scales = std::ranges::count(delegate.values(), data, &XnnValue::scales) > 0;
  const auto* constant = data->as<graph::Constant>();
  const bool is_readable =
      is_scales && constant != nullptr && constant->tensor.is_dense() && data->dtype == DType::kF32;
  return {.size = static_cast<uint64_t>(graph::example_bytes(data)),
          .data = is_readable ? constant->tensor.data : nullptr,
          .stored_as = delegate.stored_as(data)};
}

// The small sizes at which XNNPACK may object: all symbols at their least, then at 1, and each alone at its least.
std::vector<graph::Bindings> small_bindings(const graph::SymbolSet& symbols) {
  std::vector<graph::Bindings> all(2 + symbols.size());
  for (size_t own = 2; const auto& [name, symbol] : symbols) {
    const auto nearest = [&range = *symbol](int64_t value) { return std::clamp(value, range.lowest, range.highest); };
    for (size_t i = 0; i < all.size(); ++i) all[i][name] = i < 2 ? nearest(static_cast<int64_t>(i)) : symbol->example;
    all[own++][name] = nearest(0);
  }
  return all;
}

// Nothing if no call can have these sizes.
std::optional<std::vector<xnn::Shape>> shapes_at(const graph::Graph& graph, const DelegateGraph& delegate,
                                                 const graph::Bindings& bindings) {
  for (const graph::Guard& guard : graph.guards) {
    graph::SymbolSet used;
    collect_symbols(guard.condition, used);
    if (!std::ranges::all_of(used, [&](const auto& symbol) { return bindings.contains(symbol.first); })) continue;
    const Result<int64_t> value = catching([&] { return guard.condition.evaluate(bindings); });
    if (!value.ok() || *value == 0) return std::nullopt;
  }
  std::vector<xnn::Shape> shapes;
  for (const XnnValue& value : delegate.values()) {
    const Result<graph::Dims> sizes = catching([&] { return graph::evaluate(value.shape, bindings); });
    if (!sizes.ok() || std::ranges::any_of(*sizes, [](int64_t size) { return size < 0; })) return std::nullopt;
    shapes.push_back(xnn::Shape::of(*sizes));
  }
  return shapes;
}

}  // namespace

Status check_piece(const graph::Graph& graph, const Piece& piece) {
  DelegateGraph delegate;
  std::vector<xnn::Constant> constants;
  const Id result = delegate.add(piece);
  delegate.set_arguments(piece.inputs, {result});
  for (const Value data : delegate.constants()) {
    constants.push_back(describe_constant(delegate, data));
  }
  const std::vector<std::byte> payload = xnn::write_payload(delegate.flatbuffer(keyed_by_index));
  XG_ASSIGN(const xnn::Payload parsed, xnn::parse_payload(payload));
  const Result<xnn::CheckedGraph> checked =
      xnn::validate(parsed, [&](std::string_view key) { return constants.at(std::stoul(std::string(key))); });
  if (!checked.ok()) return without_position(checked.status());

  std::vector<xnn::Shape> shapes = xnn::declared_shapes(*checked);
  XG_TRY(without_position(xnn::infer_shapes(*checked, shapes)));
  if (shapes[result] != checked->values[result].shape) {
    return failure(Code::kUnsupported, "XNNPACK would give it the shape ", shapes[result].span());
  }
  graph::SymbolSet symbols;
  for (const Value input : piece.inputs) {
    for (const graph::Size& size : input->shape) collect_symbols(size, symbols);
  }
  if (symbols.empty()) return {};
  for (const XnnValue& value : delegate.values()) {
    for (const graph::Size& size : value.shape) collect_symbols(size, symbols);
  }
  for (const graph::Bindings& bindings : small_bindings(symbols)) {
    if (auto small = shapes_at(graph, delegate, bindings))
      XG_TRY(without_position(xnn::infer_shapes(*checked, *small)));
  }
  return {};
}

}  // namespace xg::visitors
