#include <algorithm>

#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

Datum constant(Call& c) {
  if (c["value"].given()) return c.context().weights.load(c, c["value"].tensor());
  if (c["value_int"].given()) return typed(c.integer(c["value_int"].integer()));
  if (c["value_float"].given()) return typed(c.scalar(c["value_float"].real(0)));
  if (c["value_ints"].given()) return typed(vector_of(c, graph::to_shape(c["value_ints"].integers())));
  if (!c["value_floats"].given()) refuse("only dense constants of numbers are supported");
  const std::vector<double> numbers = c["value_floats"].reals();
  return typed(c.constant(graph::Tensor::from_floats(DType::kF32, {std::ssize(numbers)}, numbers)));
}

Datum constant_of_shape(Call& c) {
  const Datum fill = c["value"].given() ? c.context().weights.load(c, c["value"].tensor()) : typed(c.scalar(0));
  return typed(c.broadcast(c.reshape(fill.value, {}), c.sizes(c.at(0))), fill.type);
}

Datum shape_of(Call& c) {
  const Shape& shape = c.stored(0)->shape;
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = bound(c["start"].integer(0));
  return typed(vector_of(c, part_of(shape, start, std::max(start, bound(c["end"].integer(rank))))));
}

Value range(Call& c) {
  c.ignore({"stash_type"});
  const Value start = c.scalar_at(0);
  const Value step = c.scalar_at(2);
  const DType wide = is_float(start->dtype) ? DType::kF64 : DType::kI64;
  const Value stride = c.cast(step, wide);
  c.require_true(c.binary(Fn::kNotEqual, stride, 0.0), "a range has step 0");
  Value count = c.sub(c.cast(c.scalar_at(1), wide), c.cast(start, wide));
  if (wide == DType::kF64) {
    count = c.unary(Fn::kCeil, c.div(count, stride));
  } else if (c.fixed(stride) != Dims{1}) {
    count = c.div(c.add(count, c.sub(stride, c.unary(Fn::kSign, stride))), stride);
  }
  const Value steps = c.iota(c.size(c.binary(Fn::kMaximum, c.cast(count, DType::kI64), 0.0)));
  return c.add(c.mul(c.cast(steps, start->dtype), step), start);
}

Datum eye_like(Call& c) {
  const Shape& shape = c.at(0, 2)->shape;
  const Type type = c["dtype"].type(c.datum(0).type);
  const Value offsets = c.sub(c.iota(shape[1], 1, 2), c.iota(shape[0], 0, 2));
  return typed(c.cast(c.binary(Fn::kEqual, offsets, c.integer(c["k"].integer(0))), type_info(type).computed), type);
}

Datum one_hot(Call& c) {
  const Value index = c.cast(c.at(0), DType::kI64);
  const int rank = index->rank() + 1;
  const int axis = c["axis"].axis(rank, -1);
  const Size depth = c.size(c.cast(c.at(1), DType::kI64));
  const Value wrapped = wrap_index(c, index, depth);
  const Value is_hot = c.binary(Fn::kEqual, c.unsqueeze(wrapped, axis), c.iota(depth, axis, rank));
  return typed(c.where(is_hot, c.select(c.at(2, 1), 0, 1), c.select(c.at(2, 1), 0, 0)), c.datum(2).type);
}

Value triangle(Call& c) {
  const Value x = c.at(0);
  const int last = wrap_axis(-2, x->rank()) + 1;
  const Value offsets = c.sub(c.iota(x->shape[last], 1, 2), c.iota(x->shape[last - 1], 0, 2));
  const Value k = c.has(1) ? c.scalar_at(1) : c.integer(0);
  const Value keeps =
      c["upper"].flag(true) ? c.binary(Fn::kLessEqual, k, offsets) : c.binary(Fn::kLessEqual, offsets, k);
  return c.where(keeps, x, like(c, x, 0));
}

constexpr Row kCreationRows[] = {
    {"Constant", constant}, {"ConstantOfShape", constant_of_shape},
    {"Shape", shape_of},    {"Size", [](Call& c) { return typed(c.size_value(element_count(c.stored(0)->shape))); }},
    {"Range", range},       {"EyeLike", eye_like},
    {"OneHot", one_hot},    {"Trilu", triangle},
};

}  // namespace

Family creation_family() { return {"Constants and shapes", kCreationRows}; }

}  // namespace xg::importers::onnx
