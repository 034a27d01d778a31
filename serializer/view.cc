#include "serializer/view.h"

#include <algorithm>

#include "graph/builder.h"

namespace xg::serializer {

using graph::Shape;
using graph::Size;

View View::dense(uint32_t buffer, const Shape& shape) {
  View view = {buffer, shape, Shape(shape.size(), 1), 0};
  for (size_t axis = shape.size(); axis-- > 1;) view.strides[axis - 1] = view.strides[axis] * shape[axis];
  return view;
}

bool View::is_dense() const {
  const Shape wanted = dense(buffer, shape).strides;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != wanted[axis]) return element_count(shape) == 0;
  }
  return true;
}

View View::permuted(const graph::Axes& order) const {
  return {buffer, graph::permuted(shape, order), graph::permuted(strides, order), offset};
}

View View::with_last(const graph::Axes& axes) const {
  graph::Axes order = graph::identity_order(rank());
  std::stable_partition(order.begin(), order.end(), [&](int axis) { return std::ranges::count(axes, axis) == 0; });
  return permuted(order);
}

View View::sliced(const graph::Slice& slice) const {
  View view = *this;
  view.offset = offset + slice.start * strides[slice.axis];
  view.shape[slice.axis] = slice.length;
  if (slice.length != 1) view.strides[slice.axis] = strides[slice.axis] * slice.step;
  return view;
}

View View::broadcast(const Shape& to) const {
  View view = {buffer, to, Shape(to.size(), 0), offset};
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 || to[axis] == 1) view.strides[axis] = strides[axis];
  }
  return view;
}

View View::unfolded(const graph::Unfold& unfold, const Shape& to) const {
  View view = {buffer, to, strides, offset};
  view.strides.push_back(strides[unfold.axis] * unfold.dilation);
  view.strides[unfold.axis] = strides[unfold.axis] * unfold.step;
  return view;
}

std::optional<View> View::reshaped(const Shape& to) const {
  View view = dense(buffer, to);
  view.offset = offset;
  if (is_dense()) return view;

  struct Run {  // Of evenly spaced elements.
    Size length;
    Size stride;
  };
  std::vector<Run> runs;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!runs.empty() && runs.back().stride == strides[axis] * shape[axis]) {
      runs.back() = {runs.back().length * shape[axis], strides[axis]};
    } else {
      runs.push_back({shape[axis], strides[axis]});
    }
  }
  Size covered = 1;
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis] == 1) continue;
    if (runs.empty()) return std::nullopt;
    view.strides[axis] = runs.back().stride * covered;
    covered = covered * to[axis];
    if (covered == runs.back().length) {
      runs.pop_back();
      covered = 1;
    }
  }
  return runs.empty() ? std::optional(view) : std::nullopt;
}

}  // namespace xg::serializer
