#include "graph/compose/shapes.h"

#include "base/error.h"

namespace xg::graph::compose {

Axes axis_range(int first, int end) {
  Axes axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

Shape part_of(const Shape& shape, int first, int end) {
  XG_REQUIRE(first >= 0 && first <= end && end <= std::ssize(shape), "a tensor of shape ", text(shape),
             " has too few axes");
  return {shape.begin() + first, shape.begin() + end};
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape with_size(Shape shape, int axis, const Size& size) {
  shape.at(axis) = size;
  return shape;
}

Shape spliced(const Shape& shape, int first, int end, const Shape& replacement) {
  return joined(joined(part_of(shape, 0, first), replacement), part_of(shape, end, static_cast<int>(shape.size())));
}

Shape broadcast_shape(const Builder& b, const std::vector<Shape>& shapes) {
  Shape result;
  for (const Shape& shape : shapes) {
    if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
    for (size_t i = 0; i < shape.size(); ++i) {
      Size& size = result[result.size() - shape.size() + i];
      if (shape[i] != Size(1)) size = size == Size(1) ? shape[i] : b.graph().unify(size, shape[i], "broadcast sizes");
    }
  }
  return result;
}

}  // namespace xg::graph::compose
