#pragma once

// Axes that are inputs. They are nearly always constants, but may come with the call. The rank stays fixed even then,
// and the sizes are measured.

#include "importers/onnx/call.h"

namespace xg::importers::onnx {

// For each of `rank` axes, whether `axes` names it: a bool [rank].
Value axis_marks(const Call& c, Value axes, int rank);

// `shape` without `axes`, or with an axis of size 1 at each.
Shape without_axes(const Call& c, const Shape& shape, Value axes);
Shape with_unit_axes(const Call& c, const Shape& shape, Value axes);

// For each of `rank` axes, the element of `numbers` that goes with it in `axes`, or else its element of `fallback`.
// `axes` may be null, for the first ones.
Value for_each_axis(const Call& c, Value numbers, Value axes, Value fallback);

// A shape in which an axis, given as a single integer, has a fixed place.
class AxisView {
 public:
  AxisView(const Call& c, const Shape& shape, Value axis);

  const Shape& shape() const { return viewed_; }
  int axis() const { return place_; }
  Value of(Value x) const { return c_.reshape(x, viewed_); }
  Value restored(Value result) const;  // Only the axis may have changed its size.

 private:
  const Call& c_;
  Shape original_;
  Shape viewed_;
  int place_ = 1;
  Value is_it_ = nullptr;  // For each axis, if it is not known which.
};

}  // namespace xg::importers::onnx
