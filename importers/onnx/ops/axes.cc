#include "importers/onnx/ops/axes.h"

#include <algorithm>

#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"

namespace xg::importers::onnx {
namespace {

Value checked_axes(const Call& c, Value axes, int rank) {
  if (const std::optional<Dims> known = c.fixed(axes)) {
    const Axes wrapped = wrap_axes(*known, rank);
    return vector_of(c, Shape(wrapped.begin(), wrapped.end()));
  }
  return wrap_index(c, axes, rank);  // What uses them checks their range.
}

}  // namespace

Value for_each_axis(const Call& c, Value numbers, Value axes, Value fallback) {
  const int rank = static_cast<int>(fallback->shape[0].value());
  const Size count = element_count(numbers->shape);
  const Value places = axes != nullptr ? checked_axes(c, axes, rank) : c.iota(count);
  c.graph().unify(places->shape[0], count, "the counts of axes and of their numbers");
  return c.make(graph::Scatter{0}, {fallback, places, c.reshape(numbers, {count})});
}

Value axis_marks(const Call& c, Value axes, int rank) {
  return c.cast(for_each_axis(c, c.full(axes->shape, 1, DType::kI64), axes, c.full({rank}, 0, DType::kI64)),
                DType::kBool);
}

Shape without_axes(const Call& c, const Shape& shape, Value axes) {
  const auto rank = static_cast<int>(shape.size());
  const Size left = rank - axes->shape[0];
  XG_REQUIRE(left.value() >= 0, "it names more axes than shape ", text(shape), " has");
  if (left == 0) return {};
  if (const std::optional<Dims> known = c.fixed(axes)) {
    const Axes dropped = wrap_axes(*known, rank);
    Axes kept = axis_range(0, rank);
    std::erase_if(kept, [&](int axis) { return std::ranges::count(dropped, axis) > 0; });
    return graph::permuted(shape, kept);
  }
  const Value order = c.make(graph::Sort{0, left}, {c.cast(axis_marks(c, axes, rank), DType::kI64)});
  return c.sizes(c.gather(vector_of(c, shape), 0, order));
}

Shape with_unit_axes(const Call& c, const Shape& shape, Value axes) {
  const Size rank = std::ssize(shape) + axes->shape[0];
  XG_REQUIRE(rank.value() <= 64, "it names too many axes");
  const Value is_new = axis_marks(c, axes, static_cast<int>(rank.value()));
  const Value counts = c.make(graph::Scan{ReduceOp::kSum, 0}, {c.cast(c.unary(Fn::kNot, is_new), DType::kI64)});
  return c.sizes(c.gather(vector_of(c, joined({1}, shape)), 0, c.where(is_new, c.integer(0), counts)));
}

AxisView::AxisView(const Call& c, const Shape& shape, Value axis) : c_(c), original_(shape), viewed_(shape) {
  const auto rank = static_cast<int>(shape.size());
  axis = c.cast(c.reshape(axis, {}), DType::kI64);
  if (const std::optional<Dims> known = c.fixed(axis)) {
    place_ = wrap_axis(known->at(0), rank);
    return;
  }
  axis = wrap_index(c, axis, rank);
  c.require_true(is_within(c, axis, rank), "an axis is out of range");
  const auto product_where = [&](Value counts) {
    return c.size(c.reduce(ReduceOp::kProduct, c.where(counts, vector_of(c, shape), c.integer(1)), {0}));
  };
  const Value places = c.iota(rank);
  is_it_ = c.binary(Fn::kEqual, places, axis);
  viewed_ = {product_where(c.binary(Fn::kLess, places, axis)), product_where(is_it_),
             product_where(c.binary(Fn::kLess, axis, places))};
}

Value AxisView::restored(Value result) const {
  if (is_it_ == nullptr) return result;
  if (result->shape == viewed_) return c_.reshape(result, original_);
  return c_.reshape(result, c_.sizes(c_.where(is_it_, c_.size_value(result->shape[place_]), vector_of(c_, original_))));
}

}  // namespace xg::importers::onnx
