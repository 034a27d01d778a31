#include "graph/compose/movement.h"

#include "graph/compose/arithmetic.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {

Value is_within(const Builder& b, Value index, const Size& size) {
  return b.binary(Fn::kAnd, b.binary(Fn::kLessEqual, like(b, index, 0), index),
                  b.binary(Fn::kLess, index, b.size_value(size, index->dtype)));
}

Value clamp_index(const Builder& b, Value index, const Size& size) {
  return b.binary(Fn::kMinimum, b.binary(Fn::kMaximum, index, 0.0), b.size_value(size - 1, index->dtype));
}

Value merge_axes(const Builder& b, Value x, int first, int end) {
  return b.reshape(x, spliced(x->shape, first, end, {element_count(part_of(x->shape, first, end))}));
}

Value stack(const Builder& b, Values parts, int axis) {
  for (Value& part : parts) part = b.unsqueeze(part, axis);
  return b.concat(std::move(parts), axis);
}

Value channels_last(const Builder& b, Value x) { return b.move_axis(x, 1, x->rank() - 1); }

Value channels_first(const Builder& b, Value x) { return b.move_axis(x, x->rank() - 1, 1); }

Value pad_axis(const Builder& b, Value x, int axis, const Size& before, const Size& after) {
  const Shape none(x->rank(), 0);
  return pad_or_cut(b, x, with_size(none, axis, before), with_size(none, axis, after), like(b, x, 0));
}

Value pad_or_cut(const Builder& b, Value x, Shape before, Shape after, Value fill) {
  const Shape none(x->rank(), 0);
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Size cut_before = maximum(-before.at(axis), 0);
    const Size cut_after = maximum(-after.at(axis), 0);
    if (cut_before == Size(0) && cut_after == Size(0)) continue;
    x = b.slice(x, axis, cut_before, x->shape[axis] - cut_before - cut_after);
    before[axis] = before[axis] + cut_before;
    after[axis] = after[axis] + cut_after;
  }
  return before == none && after == none ? x : b.make(Pad{std::move(before), std::move(after)}, {x, fill});
}

Value wrap_index(const Builder& b, Value index, const Size& size) {
  if (index->is<Iota>()) return index;
  return b.where(b.binary(Fn::kLess, index, 0.0), b.add(index, b.size_value(size, index->dtype)), index);
}

Value repeated(const Builder& b, Value x, int axis, const Size& count, bool interleaved) {
  if (count == Size(1)) return x;
  const int copies = interleaved ? axis + 1 : axis;
  const Value split = b.unsqueeze(x, copies);
  return merge_axes(b, b.broadcast(split, with_size(split->shape, copies, count)), axis, axis + 2);
}

Value rolled(const Builder& b, Value x, int axis, const Size& shift) {
  const Size size = x->shape[axis];
  const Size tail = size == Size(0) ? 0 : modulo(shift, size);
  return tail == Size(0) ? x : b.concat({b.slice(x, axis, size - tail, tail), b.slice(x, axis, 0, size - tail)}, axis);
}

Value padded_by_edge(const Builder& b, Value x, int axis, const Size& before, const Size& after, Edge edge) {
  const Size size = x->shape[axis];
  Value index = b.sub(b.iota(size + before + after), b.size_value(before));
  if (edge == Edge::kReflect) {
    const Value last = b.size_value(size - 1);
    index = b.sub(last, b.unary(Fn::kAbs, b.sub(last, b.unary(Fn::kAbs, index))));
  } else if (edge == Edge::kReplicate) {
    index = clamp_index(b, index, size);
  } else {
    // The tensor is cut before it is wrapped around.
    const Size first = maximum(-before, 0);
    const Value kept = b.size_value(size - first - maximum(-after, 0));
    index = b.add(b.binary(Fn::kRemainder, b.sub(index, b.size_value(first)), kept), b.size_value(first));
  }
  return b.take(x, axis, index);
}

Values first_in_order(const Builder& b, Value x, int axis, const Size& count, bool descending) {
  const Value positions = b.make(Sort{axis, count, descending}, {x});
  return {b.gather(x, axis, positions), positions};
}

}  // namespace xg::graph::compose
