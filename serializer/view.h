#pragma once

// Where a value's elements lie. Reshapes, permutes, slices and broadcasts only change this, and cost no step.

#include <cstdint>
#include <optional>

#include "graph/graph.h"

namespace xg::serializer {

struct View {
  uint32_t buffer = 0;
  graph::Shape shape;
  graph::Shape strides;
  graph::Size offset;

  static View dense(uint32_t buffer, const graph::Shape& shape);

  int rank() const { return static_cast<int>(shape.size()); }
  bool is_dense() const;

  View permuted(const graph::Axes& order) const;
  View with_last(const graph::Axes& axes) const;  // The other axes keep their order.
  View sliced(const graph::Slice& slice) const;
  View broadcast(const graph::Shape& to) const;
  View unfolded(const graph::Unfold& unfold, const graph::Shape& to) const;
  // Nothing if axes would merge that do not lie evenly one after the other.
  std::optional<View> reshaped(const graph::Shape& to) const;
};

}  // namespace xg::serializer
