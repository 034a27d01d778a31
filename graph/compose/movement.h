#pragma once

// Rearranging, padding and indexing.

#include <cstdint>

#include "graph/builder.h"

namespace xg::graph::compose {

Value is_within(const Builder& b, Value index, const Size& size);  // 0 <= index < size

Value clamp_index(const Builder& b, Value index, const Size& size);
Value merge_axes(const Builder& b, Value x, int first, int end);
Value stack(const Builder& b, Values parts, int axis);
Value channels_last(const Builder& b, Value x);
Value channels_first(const Builder& b, Value x);

// Pads one axis with zeros. A negative amount cuts instead.
Value pad_axis(const Builder& b, Value x, int axis, const Size& before, const Size& after);
Value pad_or_cut(const Builder& b, Value x, Shape before, Shape after, Value fill);

// A negative index counts from the end.
Value wrap_index(const Builder& b, Value index, const Size& size);

// Each axis is split in two, and the outer or the inner half is broadcast.
Value repeated(const Builder& b, Value x, int axis, const Size& count, bool interleaved);
Value rolled(const Builder& b, Value x, int axis, const Size& shift);
enum class Edge : uint8_t { kConstant, kReflect, kReplicate, kCircular };

Value padded_by_edge(const Builder& b, Value x, int axis, const Size& before, const Size& after, Edge edge);
Values first_in_order(const Builder& b, Value x, int axis, const Size& count, bool descending);

}  // namespace xg::graph::compose
