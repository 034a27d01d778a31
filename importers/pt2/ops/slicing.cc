#include "importers/pt2/ops/slicing.h"

#include <algorithm>

#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"

namespace xg::importers::pt2 {
namespace {

bool depends_on_data(const Arg& position) { return position.is_tensor() || position.datum().computed != nullptr; }

// A negative position counts from the end. One that follows from the inputs' shapes is taken to keep the sign that it
// has in the example.
Size from_front(const Call& c, const Size& position, const Size& size) {
  if (position.is_from_data()) return position + size * at_most(position, -1);
  const bool is_negative = position.example() < 0;
  if (!position.is_static()) {
    c.graph().require(is_negative ? at_most(position, -1) : at_most(0, position),
                      cat("the position ", position.text(), is_negative ? " < 0" : " >= 0"));
  }
  return is_negative ? position + size : position;
}

Value from_front(const Call& c, Value position, const Size& size) {
  return c.where(c.binary(Fn::kLess, position, 0.0), c.add(position, c.size_value(size)), position);
}

// Python's clamping of a slice's bound.
Size slice_bound(const Call& c, const Size& bound, const Size& size) {
  constexpr int64_t kBeyondAnySize = int64_t{1} << 48;
  if (bound.is_static() && bound.value() > kBeyondAnySize) return size;
  if (bound.is_static() && bound.value() < -kBeyondAnySize) return 0;
  if (bound.is_from_data()) return minimum(maximum(from_front(c, bound, size), 0), size);
  return bound.example() < 0 ? maximum(from_front(c, bound, size), 0) : minimum(from_front(c, bound, size), size);
}

Alias window_at(Call& c, Alias x, int axis, Value start, const Size& length, int64_t step) {
  const Value offsets = c.mul(c.iota(length, axis, x.rank()), c.integer(step));
  return x.view(graph::Gather{axis}, c.as_index(c.add(offsets, start)));
}

// The bounds depend on data, but the export has proved that the length does not.
Alias moving_slice(Call& c, Alias x, int axis, const Size& length, int64_t step) {
  const Size size = x.shape()[axis];
  const auto bound = [&](const Arg& position, const Size& fallback) {
    if (!position.given()) return c.size_value(fallback);
    return clamp_index(c, from_front(c, position.as(DType::kI64), size), size + 1);
  };
  const Value start = bound(c["start"], 0);
  const Value span = c.binary(Fn::kMaximum, c.sub(bound(c["end"], size), start), 0.0);
  const Value count = c.div(c.add(span, c.integer(step - 1)), c.integer(step));
  c.check(c.binary(Fn::kEqual, count, c.size_value(length)), "a slice reaches outside its tensor");
  return window_at(c, x, axis, start, length, step);
}

// The axes from the outermost in memory to the innermost, if the elements lie without gaps.
std::optional<Axes> dense_order(const graph::Dims& sizes, const graph::Dims& strides) {
  Axes order = graph::identity_order(static_cast<int>(sizes.size()));
  std::ranges::stable_sort(order, [&](int a, int b) { return strides.at(a) > strides.at(b); });
  Size expected = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (sizes[*axis] != 1 && Size(strides.at(*axis)) != expected) return std::nullopt;
    expected = expected * sizes[*axis];
  }
  return order;
}

graph::Dims examples(const Shape& shape) {
  graph::Dims dims;
  for (const Size& size : shape) dims.push_back(size.example());
  return dims;
}

}  // namespace

Alias slice_view(Call& c, Alias x) {
  const int axis = c["dim"].axis(x.rank(), 0);
  const Size size = x.shape().at(axis);
  const int64_t step = c["step"].integer(1);
  XG_REQUIRE(step > 0, "the step of a slice must be positive");
  const auto exported = [&] {
    return c["src"].given() ? std::optional(c["src"].alias().shape().at(axis)) : c.known_result_size(axis);
  };
  if (depends_on_data(c["start"]) || depends_on_data(c["end"])) {
    if (const std::optional<Size> length = exported()) return moving_slice(c, x, axis, *length, step);
  }
  const auto bound = [&](const Arg& position, const Size& fallback) {
    return slice_bound(
        c, position.is_tensor() ? c.measure(position.tensor(), INT64_MAX, INT64_MIN) : position.size(fallback), size);
  };
  const Size start = bound(c["start"], 0);
  Size length = ceil_divide(maximum(bound(c["end"], size) - start, 0), step);
  // The export's length is free of the clamping wherever it has assumed that none is needed.
  if (const std::optional<Size> assumed = length.is_static() && start.is_static() ? std::nullopt : exported())
    length = c.graph().unify(length, *assumed, "the lengths of a slice");
  return x.view(graph::Slice{axis, start, length, step});
}

Alias narrow_view(Call& c, Alias x, int axis, const Arg& start, const Size& length) {
  const Size size = x.shape().at(axis);
  if (!depends_on_data(start)) return x.view(graph::Slice{axis, from_front(c, start.size(), size), length});
  return window_at(c, x, axis, from_front(c, c.reshape(start.as(DType::kI64), {}), size), length, 1);
}

Alias select_view(Call& c, Alias x) {
  const int axis = c["dim"].axis(x.rank());
  return narrow_view(c, x, axis, c["index"], 1).view(graph::Reshape{spliced(x.shape(), axis, axis + 1, {})});
}

Alias diagonal_view(Call& c, Alias x, int first_default, int second_default) {
  const int first = c["dim1"].axis(x.rank(), first_default);
  const int second = c["dim2"].axis(x.rank(), second_default);
  XG_REQUIRE(first != second, "a diagonal needs two different axes");
  const Size offset = c.either("offset", "diagonal").integer(0);
  Axes order = graph::identity_order(x.rank());
  std::erase_if(order, [&](int axis) { return axis == first || axis == second; });
  order.insert(order.end(), {first, second});
  const Size rows = x.shape()[first];
  const Size columns = x.shape()[second];
  const Size top = maximum(-offset, 0);
  const Size left = maximum(offset, 0);
  const Size length = maximum(minimum(rows - top, columns - left), 0);
  x = x.view(graph::Permute{order});
  x = x.view(graph::Reshape{spliced(x.shape(), x.rank() - 2, x.rank(), {rows * columns})});
  const Size start = length == Size(0) ? 0 : top * columns + left;
  if (columns.is_static()) return x.view(graph::Slice{x.rank() - 1, start, length, (columns + 1).value()});
  const Value offsets = c.mul(c.iota(length, x.rank() - 1, x.rank()), c.size_value(columns + 1));
  return x.view(graph::Gather{x.rank() - 1}, c.add(offsets, c.size_value(start)));
}

Alias strided_view(Call& c, Alias x) {
  const Shape sizes = c["size"].sizes();
  const Shape strides = c["stride"].sizes();
  XG_REQUIRE(sizes.size() == strides.size(), "its sizes and strides do not pair up");
  const TensorMeta& layout = *x.layout();
  if (layout.is_complex) refuse("it depends on how a complex tensor lies in memory; clone() the tensor first");
  const TensorMeta& own = *c.self().datum().meta;
  const std::optional<Axes> order = dense_order(layout.example_sizes(), layout.strides);
  const Arg given_offset = c["storage_offset"];
  if (!order || (!given_offset.given() && own.offset != layout.offset && !own.has_static_layout)) {
    refuse("it depends on how a tensor with gaps lies in memory; call contiguous() on the tensor first");
  }
  const Size offset = given_offset.size(own.offset) - layout.offset;
  const Size count = element_count(x.root().shape());
  const Alias memory = x.root().view(graph::Permute{*order}).view(graph::Reshape{{count}});

  if (const std::optional<Axes> wanted = dense_order(examples(sizes), examples(strides))) {
    const Shape stored = graph::permuted(sizes, *wanted);
    const Alias block = memory.view(graph::Slice{0, offset, element_count(sizes)}).view(graph::Reshape{stored});
    Size expected = 1;
    for (int i = static_cast<int>(stored.size()) - 1; i >= 0; --i) {
      if (stored[i] != Size(1)) c.graph().unify(strides[(*wanted)[i]], expected, "the strides of as_strided");
      expected = expected * stored[i];
    }
    return block.view(graph::Permute{graph::inverse_order(*wanted)});
  }
  Value index = c.size_value(offset);
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    index = c.add(index, c.mul(c.iota(sizes[axis], axis, static_cast<int>(sizes.size())), c.size_value(strides[axis])));
  }
  return memory.view(graph::Gather{0}, c.reshape(index, {element_count(sizes)})).view(graph::Reshape{sizes});
}

}  // namespace xg::importers::pt2
