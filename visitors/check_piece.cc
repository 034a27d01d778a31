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

// Each symbol's least value from `floor` on, if the guards allow that.
std::optional<graph::Bindings> smallest_bindings(const graph::Graph& graph, const DelegateGraph& delegate,
                                                 int64_t floor) {
  graph::SymbolSet symbols;
  for (const XnnValue& value : delegate.values()) {
    for (const graph::Size& size : value.shape) collect_symbols(size, symbols);
  }
  graph::Bindings bindings;
  for (const auto& [name, symbol] : symbols) {
    bindings[name] = std::clamp(floor, symbol->lowest, symbol->highest);
  }
  const auto holds = [&](const graph::Guard& guard) {
    graph::SymbolSet used;
    collect_symbols(guard.condition, used);
    if (!std::ranges::all_of(used, [&](const auto& symbol) { return symbols.contains(symbol.first); })) return true;
    const Result<int64_t> value = catching([&] { return guard.condition.evaluate(bindings); });
    return value.ok() && *value != 0;
  };
  // Where other symbols have a say, a size that is negative shows that these values never meet.
  for (const XnnValue& value : delegate.values()) {
    const Result<graph::Dims> sizes = catching([&] { return graph::evaluate(value.shape, bindings); });
    if (!sizes.ok() || std::ranges::any_of(*sizes, [](int64_t size) { return size < 0; })) return std::nullopt;
  }
  return !bindings.empty() && std::ranges::all_of(graph.guards, holds) ? std::optional(bindings) : std::nullopt;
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
  const bool is_fixed = std::ranges::all_of(piece.inputs, [](Value input) { return graph::is_static(input->shape); });
  for (const int64_t floor : {0, 1}) {
    const std::optional<graph::Bindings> smallest = is_fixed ? std::nullopt : smallest_bindings(graph, delegate, floor);
    if (!smallest) continue;
    for (size_t id = 0; id < shapes.size(); ++id) {
      shapes[id] = xnn::Shape::of(graph::evaluate(delegate.values()[id].shape, *smallest));
    }
    XG_TRY(without_position(xnn::infer_shapes(*checked, shapes)));
  }
  return {};
}

}  // namespace xg::visitors
