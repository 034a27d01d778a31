#include <algorithm>

#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/slicing.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

Alias reshaped(Alias x, Shape shape) { return x.view(graph::Reshape{std::move(shape)}); }
Alias permuted(Alias x, Axes order) { return x.view(graph::Permute{std::move(order)}); }

// For operators that only regroup the elements, the export's shape of the result says all that their arguments do.
Alias view(Call& c) {
  c.ignore({"size", "shape", "sizes", "stride", "other", "dim", "start_dim", "end_dim"});
  return reshaped(c.self().alias(), c.result_shape());
}

// Whether PyTorch could give a tensor its new sizes without copying. No new axis may straddle a jump in memory.
bool can_be_viewed(const TensorMeta& from, const TensorMeta& to) {
  std::vector<Size> boundaries = {1};
  for (auto size = to.sizes.rbegin(); size != to.sizes.rend(); ++size)
    boundaries.push_back(boundaries.back() * size->example);
  if (boundaries.back() == Size(0)) return true;
  Size inner_count = 1;
  std::optional<Size> next_stride;
  for (int axis = static_cast<int>(from.sizes.size()) - 1; axis >= 0; --axis) {
    const int64_t size = from.sizes[axis].example;
    if (size == 1) continue;
    const bool jumps = next_stride && *next_stride != Size(from.strides[axis]);
    if (jumps && std::ranges::find(boundaries, inner_count) == boundaries.end()) return false;
    inner_count = inner_count * size;
    next_stride = Size(from.strides[axis]) * size;
  }
  return true;
}

Alias reshape(Call& c) {
  const Alias result = view(c);
  return can_be_viewed(*c.self().datum().meta, c.result_meta()) ? result : c.fresh(result.read());
}

Alias transposed(Alias x, int64_t first, int64_t second) {
  Axes order = graph::identity_order(x.rank());
  if (x.rank() > 1) std::swap(order[wrap_axis(first, x.rank())], order[wrap_axis(second, x.rank())]);
  return permuted(x, order);
}

Alias reversed_axes(Call& c) {
  const Axes order = graph::identity_order(c.self().alias().rank());
  return permuted(c.self().alias(), {order.rbegin(), order.rend()});
}

Alias move_axes(Call& c) {
  const Alias x = c.self().alias();
  const Axes from = c["source"].axes(x.rank());
  const Axes to = c["destination"].axes(x.rank());
  XG_REQUIRE(from.size() == to.size(), "its sources and destinations do not pair up");
  Axes order(x.rank(), -1);
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::find(from, axis) == from.end()) *std::ranges::find(order, -1) = axis;
  }
  return permuted(x, order);
}

Alias expanded(Alias x, const Shape& shape) {
  XG_REQUIRE(std::ssize(shape) >= x.rank(), "a tensor cannot be expanded to fewer axes");
  return reshaped(x, joined(Shape(shape.size() - x.rank(), 1), x.shape())).view(graph::Broadcast{shape});
}

Alias expand(Call& c) {
  c.ignore({"size", "other", "implicit"});
  return expanded(c.self().alias(), c.result_shape());
}

Aliases broadcast_tensors(Call& c) {
  Aliases results;
  for (const Arg& tensor : c["tensors"].items()) results.push_back(expanded(tensor.alias(), c.result_shape()));
  return results;
}

Aliases meshgrid(Call& c) {
  const Shape shape = c.result_shape();
  const bool swaps_first_two = c["indexing"].text("ij") == "xy" && shape.size() > 1;
  Aliases results;
  for (const Arg& tensor : c["tensors"].items()) {
    int axis = static_cast<int>(results.size());
    if (swaps_first_two && axis < 2) axis = 1 - axis;
    results.push_back(
        expanded(reshaped(tensor.alias(), with_size(Shape(shape.size(), 1), axis, shape.at(axis))), shape));
  }
  return results;
}

// Consecutive pieces, whose lengths the export gives.
Aliases split_along(Call& c, int axis) {
  c.ignore({"split_size", "split_sizes", "chunks", "sections", "indices"});
  const Alias x = c.self().alias();
  Aliases pieces;
  Size start = 0;
  for (size_t i = 0; i < c.result_count(); ++i) {
    const Size length = c.result_shape(i).at(axis);
    pieces.push_back(x.view(graph::Slice{axis, start, length}));
    start = start + length;
  }
  // Indices that do not rise give pieces that overlap.
  if (!(start - x.shape().at(axis)).is_from_data() && start.example() != x.shape().at(axis).example())
    refuse("its pieces do not cover the tensor exactly once");
  c.graph().unify(start, x.shape()[axis], "the pieces of a split and the whole");
  return pieces;
}

Aliases split_at_indices(Call& c) {
  const Alias x = c.self().alias();
  const int axis = c["dim"].axis(x.rank(), 0);
  const Value indices = c.at(1).tensor();
  if (indices->rank() != 1) refuse("the number of its pieces depends on data");
  const Size size = x.shape().at(axis);
  Shape ends = c.measure_each(clamp_index(c, wrap_index(c, indices, size), size + 1), size);
  ends.push_back(size);
  Aliases pieces;
  for (Size start = 0; const Size& end : ends) {
    pieces.push_back(x.view(graph::Slice{axis, start, maximum(end - start, 0)}));
    start = end;
  }
  return pieces;
}

Aliases unbind(Call& c) {
  const Alias x = c.self().alias();
  const int axis = c["dim"].axis(x.rank(), 0);
  Aliases pieces;
  for (int64_t i = 0; i < static_cast<int64_t>(c.result_count()); ++i) {
    pieces.push_back(reshaped(x.view(graph::Slice{axis, i, 1}), spliced(x.shape(), axis, axis + 1, {})));
  }
  return pieces;
}

Alias narrow(Call& c) {
  const Alias x = c.self().alias();
  return narrow_view(c, x, c["dim"].axis(x.rank()), c["start"], c["length"].size());
}

Alias unfold(Call& c) {
  const Alias x = c.self().alias();
  const graph::Unfold op{c["dimension"].axis(x.rank()), c["size"].size(), c["step"].integer()};
  return x.rank() == 0 ? reshaped(x, {1}).view(graph::Slice{0, 0, op.size}) : x.view(op);
}

// New elements would have no defined value, so a tensor may only grow from nothing.
Alias resize(Call& c) {
  c.ignore({"size", "the_template"});
  const Alias x = c.self().alias();
  const TensorMeta& meta = *c.self().datum().meta;
  const Size count = element_count(x.shape());
  const Shape shape = c.result_shape();
  if (count == Size(0)) return c.fresh(c.full(shape, 0, x.read()->dtype));
  if (meta.strides != graph::dense_strides(meta.example_sizes()) ||
      c.result_meta().strides != graph::dense_strides(c.result_meta().example_sizes()) ||
      element_count(shape).example() > count.example()) {
    refuse("only a contiguous tensor can be resized, and only to as many elements or fewer");
  }
  return reshaped(reshaped(x, {count}).view(graph::Slice{0, 0, element_count(shape)}), shape);
}

constexpr Row kViewRows[] = {
    {"alias detach lift_fresh positive real resolve_conj resolve_neg conj _conj conj_physical",
     [](Call& c) { return c.self().alias(); }},
    {"view.default view_as _unsafe_view _reshape_alias unflatten squeeze unsqueeze", view},
    {"atleast_1d.default atleast_2d.default atleast_3d.default", view},
    {"reshape reshape_as flatten ravel", reshape},
    {"permute", [](Call& c) { return permuted(c.self().alias(), c["dims"].axes(c.self().alias().rank())); }},
    {"transpose swapaxes swapdims",
     [](Call& c) { return transposed(c.self().alias(), c.at(1).integer(), c.at(2).integer()); }},
    {"mT mH adjoint", [](Call& c) { return transposed(c.self().alias(), -2, -1); }},
    {"t numpy_T matrix_H", reversed_axes},
    {"movedim moveaxis", move_axes},
    {"expand expand_as broadcast_to", expand},
    {"broadcast_tensors", broadcast_tensors},
    {"meshgrid", meshgrid},
    {"slice", [](Call& c) { return slice_view(c, c.self().alias()); }},
    {"select", [](Call& c) { return select_view(c, c.self().alias()); }},
    {"narrow", narrow},
    {"diagonal", [](Call& c) { return diagonal_view(c, c.self().alias()); }},
    {"linalg_diagonal", [](Call& c) { return diagonal_view(c, c.self().alias(), -2, -1); }},
    {"as_strided", [](Call& c) { return strided_view(c, c.self().alias()); }},
    {"split split_with_sizes unsafe_split unsafe_split_with_sizes chunk unsafe_chunk tensor_split",
     [](Call& c) { return split_along(c, c["dim"].axis(c.self().alias().rank(), 0)); }},
    {"tensor_split.tensor_indices_or_sections", split_at_indices},
    {"vsplit", [](Call& c) { return split_along(c, 0); }},
    {"hsplit", [](Call& c) { return split_along(c, c.self().alias().rank() > 1 ? 1 : 0); }},
    {"dsplit", [](Call& c) { return split_along(c, 2); }},
    {"unbind", unbind},
    {"unfold", unfold},
    {"resize_ resize_as_", resize},
    {"resize resize_as", [](Call& c) { return resize(c).read(); }},
};

}  // namespace

Family view_family() { return {"Views", kViewRows}; }

}  // namespace xg::importers::pt2
