#include "visitors/visitors.h"

#include <algorithm>

#include "graph/quantized.h"
#include "visitors/delegate_graph.h"
#include "visitors/xnn_builder.h"

namespace xg::visitors {
namespace {

using namespace graph;

struct Row {
  std::string_view op;
  Visitor visitor;
  bool takes_activation = false;
  bool takes_int8 = false;  // Between a Dequantize of each operand and a Quantize.
};

constexpr Row kVisitors[] = {
    {Elementwise::kName, visit_elementwise, true, true},
    {Clamp::kName, visit_clamp, false, true},
    {Cast::kName, visit_cast},
    {Normalize::kName, visit_normalize},
    {Reduce::kName, visit_reduce, true, true},
    {Linear::kName, visit_linear, true, true},
    {MatMul::kName, visit_matmul},
    {Conv::kName, visit_conv, true, true},
    {ConvTranspose::kName, visit_conv_transpose, true, true},
    {MaxPool::kName, visit_max_pool, true},
    {AvgPool::kName, visit_avg_pool, true},
    {Resize::kName, visit_resize},
    {Reshape::kName, visit_reshape},
    {Permute::kName, visit_permute},
    {Slice::kName, visit_slice},
    {Concat::kName, visit_concat},
    {Pad::kName, visit_pad},
    {Quantize::kName, visit_quantize},
    {Dequantize::kName, visit_dequantize},
};

Row row_for(Value node) {
  const std::string_view name = std::visit([]<typename T>(const T&) { return T::kName; }, node->op);
  const auto* row = std::ranges::find(kVisitors, name, &Row::op);
  return row != std::end(kVisitors) ? *row : Row{name, nullptr};
}

Visit attempt(Graph& graph, Mode mode, Visitor visitor, Value node, const XnnBuilder::Target& target) {
  if (visitor == nullptr) return {std::nullopt, cat("XNNPACK has no ", node->op_name())};
  try {
    graph.set_origin(node->origin);
    XnnBuilder builder(graph, mode, node, target);
    visitor(builder, node);
    Piece piece = builder.finish();
    const Status status = check_piece(graph, piece);
    decline_unless(status.ok(), status.message());
    return {std::move(piece), ""};
  } catch (const Refusal& refusal) {
    return {std::nullopt, refusal.reason};
  }
}

// Tries [producer ->] [Clamp ->] [Quantize] as one node.
std::optional<Piece> fuse(Graph& graph, const Users& users, Value node, Mode mode) {
  XnnBuilder::Target target = {node};
  const auto absorbs = [&](Value value) { return users.count(value) == 1 && !value->is_constant; };
  Value producer = node;
  if (node->is<Quantize>()) {
    target.quantization = static_parameters(node);
    producer = node->input(0);
    if (!target.quantization || !absorbs(producer)) return std::nullopt;
  }
  const auto* clamp = producer->as<Clamp>();
  if (clamp != nullptr) target.bounds = {clamp->min, clamp->max};
  const bool has_activation =
      clamp != nullptr && absorbs(producer->input(0)) && row_for(producer->input(0)).takes_activation;
  if (has_activation) producer = producer->input(0);
  const Row row = row_for(producer);
  if (producer == node || (target.quantization && !row.takes_int8)) return std::nullopt;
  std::optional<Piece> piece = attempt(graph, mode, row.visitor, producer, target).piece;
  if (piece) {
    piece->fuses = target.quantization || !is_pointwise(producer);
    piece->fused_activations = has_activation ? 1 : 0;
  }
  return piece;
}

}  // namespace

Visit visit(Graph& graph, const Users& users, Value node, Mode mode) {
  if (std::optional<Piece> piece = fuse(graph, users, node, mode)) return {std::move(piece), ""};
  XnnBuilder::Target target = {node};
  if (const auto* clamp = node->as<Clamp>()) target.bounds = {clamp->min, clamp->max};
  if (node->is<Quantize>()) target.quantization = static_parameters(node);
  return attempt(graph, mode, row_for(node).visitor, node, target);
}

Visit visit_copy(Graph& graph, Value value, Mode mode) {
  // The copy has no node of its own in the graph, so it is checked without one.
  try {
    XnnBuilder builder(graph, mode, value, {value});
    builder.emit_movement(xnn::XNodeUnion::XNNCopy, xnn::UnaryNodeT(), {builder.elements(value)});
    Piece piece = builder.finish();
    piece.values[piece.nodes.back().output].source = nullptr;
    return {std::move(piece), ""};
  } catch (const Refusal& refusal) {
    return {std::nullopt, refusal.reason};
  }
}

bool is_worth_storing(Value constant) {
  constexpr int64_t kAlwaysStoredBytes = 1 << 16;
  constexpr int64_t kLargestGeneratedBytes = 1 << 24;
  if (example_bytes(constant) > kLargestGeneratedBytes) {
    int64_t sources = 0;
    for (const Value node : topological_order({constant})) sources += node->is<Constant>() ? example_bytes(node) : 0;
    if (sources < example_bytes(constant) / 64) return false;
  }
  for (; example_bytes(constant) > kAlwaysStoredBytes; constant = constant->input(0)) {
    const bool widens = constant->is<Cast>() && size_of(constant->dtype) > size_of(constant->input(0)->dtype);
    if (widens || constant->is<Broadcast>() || constant->is<Unfold>() || constant->is<Dequantize>()) return false;
    if (!constant->is_view()) break;
  }
  return true;
}

}  // namespace xg::visitors
