#pragma once

// Shapes and lists of axes.

#include <vector>

#include "graph/builder.h"

namespace xg::graph::compose {

Axes axis_range(int first, int end);
Shape part_of(const Shape& shape, int first, int end);
Shape joined(Shape front, const Shape& back);
Shape with_size(Shape shape, int axis, const Size& size);

// `shape`, with the axes from `first` to before `end` replaced.
Shape spliced(const Shape& shape, int first, int end, const Shape& replacement);
Shape broadcast_shape(const Builder& b, const std::vector<Shape>& shapes);

}  // namespace xg::graph::compose
