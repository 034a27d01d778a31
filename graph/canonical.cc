#include "graph/canonical.h"

#include <algorithm>

#include "graph/builder.h"

namespace xg::graph {
namespace {

// Whether every value of `from` survives a cast to `to`.
bool is_lossless(DType from, DType to) {
  if (from == DType::kBool) return true;
  if (is_float(from)) return is_float(to) && size_of(to) > size_of(from);
  if (is_float(to)) return size_of(to) > size_of(from);
  return info(to).lowest <= info(from).lowest && info(from).highest <= info(to).highest;
}

bool moves_only_unit_axes(const Permute& permute, const Shape& shape) {
  Axes moved;
  std::copy_if(permute.order.begin(), permute.order.end(), std::back_inserter(moved),
               [&](int axis) { return shape[axis] != 1; });
  return std::is_sorted(moved.begin(), moved.end());
}

Value canonical_view(Graph& graph, const Node& node) {
  const Value x = node.input(0);
  const bool same_shape = x->shape == node.shape;
  if (node.is<Reshape>()) {
    if (same_shape) return x;
    const auto* inner = x->as<Permute>();
    if (x->is<Reshape>() || (inner != nullptr && moves_only_unit_axes(*inner, x->input(0)->shape)))
      return graph.add(node.op, x->inputs);
  } else if (node.is<Broadcast>()) {
    if (same_shape) return x;
    if (x->is<Broadcast>()) return graph.add(node.op, x->inputs);
  } else if (const auto* permute = node.as<Permute>()) {
    if (permute->order == identity_order(x->rank())) return x;
    if (const auto* inner = x->as<Permute>())
      return graph.add(Permute{permuted(inner->order, permute->order)}, x->inputs);
  } else if (const auto* slice = node.as<Slice>()) {
    if (same_shape && slice->start == 0 && (slice->step == 1 || slice->length == 1)) return x;
    if (const auto* inner = x->as<Slice>(); inner != nullptr && inner->axis == slice->axis) {
      const int64_t step = slice->length == 1 ? 1 : (Size(inner->step) * slice->step).value();
      return graph.add(Slice{slice->axis, inner->start + slice->start * inner->step, slice->length, step}, x->inputs);
    }
  }
  return nullptr;
}

}  // namespace

Value canonical_form(Graph& graph, const Node& node) {
  if (node.is_view()) return canonical_view(graph, node);
  if (node.is<Cast>()) {
    const Value x = node.input(0);
    if (x->dtype == node.dtype) return x;
    // Integers that pass through a float would saturate where they now wrap, so that pair stays.
    const bool through_float =
        x->is<Cast>() && is_float(x->dtype) && !is_float(x->input(0)->dtype) && !is_float(node.dtype);
    if (x->is<Cast>() && is_lossless(x->input(0)->dtype, x->dtype) && !through_float)
      return graph.add(node.op, x->inputs);
  }
  if (node.is<Pad>() && node.shape == node.input(0)->shape) return node.input(0);
  if (const auto* concat = node.as<Concat>()) {
    Values parts = node.inputs;
    std::erase_if(parts, [&](Value part) { return part->shape[concat->axis] == 0; });
    if (parts.size() <= 1) return parts.empty() ? node.input(0) : parts[0];
    if (parts != node.inputs) return graph.add(node.op, parts);
  }
  return nullptr;
}

}  // namespace xg::graph
