#include "importers/onnx/ops/slicing.h"

#include "graph/compose/movement.h"
#include "importers/onnx/ops/axes.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

constexpr int64_t kBeyondAnySize = int64_t{1} << 48;

// The bounds are rank-0 int64s. They are worked on as tensors, which leaves no step unless they depend on data.
Value slice_axis(Call& c, Value x, int axis, Value start, Value end, Value step) {
  const Size size = x->shape[axis];
  const std::optional<Dims> fixed_step = c.fixed(step);
  c.require_true(c.binary(Fn::kNotEqual, step, 0.0), "a slice has step 0");
  step = c.clamp(step, -kBeyondAnySize, kBeyondAnySize);
  const Value backwards = c.cast(c.binary(Fn::kLess, step, 0.0), DType::kI64);
  const Value last = c.sub(c.size_value(size), backwards);
  const auto bound = [&](Value position, Value lowest) {
    // Exporters write "to the end" as a huge number.
    const int64_t number = c.fixed(position).value_or(Dims{0})[0];
    if (number >= INT32_MAX || number <= -INT32_MAX) return number > 0 ? last : lowest;
    return c.binary(Fn::kMinimum, c.binary(Fn::kMaximum, wrap_index(c, position, size), lowest), last);
  };
  start = bound(start, c.integer(0));
  const Value span = c.sub(bound(end, c.unary(Fn::kNegate, backwards)), start);
  const Value stride = c.unary(Fn::kAbs, step);
  const Value reach =
      c.binary(Fn::kMaximum, c.where(c.cast(backwards, DType::kBool), c.unary(Fn::kNegate, span), span), 0.0);
  const Size length = c.size(c.div(c.add(reach, plus(c, stride, -1)), stride), size);
  if (!fixed_step || !c.context().symbolic.known(start))
    return c.take(x, axis, c.add(c.mul(c.iota(length), step), start));
  return c.slice(x, axis, c.size(start), length, length == 1 ? 1 : c.fixed(step).value_or(Dims{1})[0]);
}

Value slice(Call& c) {
  Value x = c.stored(0);
  const Value starts = c.listed("starts", 1);
  const Value ends = c.listed("ends", 2);
  const Value axes = c.listed("axes", 3);
  const Value steps = c.listed("steps", 4);
  XG_REQUIRE(starts != nullptr && ends != nullptr, "it needs starts and ends");
  const int rank = x->rank();
  const auto spread = [&](Value numbers, int64_t fallback) {
    const Value all = c.broadcast(c.integer(fallback), {rank});
    return numbers != nullptr ? for_each_axis(c, numbers, axes, all) : all;
  };
  const Values bounds = {spread(starts, 0), spread(ends, INT64_MAX), spread(steps, 1)};
  const std::optional<Dims> named = axes != nullptr ? c.fixed(axis_marks(c, axes, rank)) : std::nullopt;
  for (int axis = 0; axis < rank; ++axis) {
    if (named && (*named)[axis] == 0) continue;
    x = slice_axis(c, x, axis, c.select(bounds[0], 0, axis), c.select(bounds[1], 0, axis),
                   c.select(bounds[2], 0, axis));
  }
  return x;
}

Values split(Call& c) {
  const Value x = c.stored(0);
  const int axis = c["axis"].axis(x->rank(), 0);
  const auto count = static_cast<int64_t>(c.output_count());
  XG_REQUIRE(c["num_outputs"].integer(count) == count, "its num_outputs is not the count of its outputs");
  const Value given = c.listed("split", 1);
  const Size& size = x->shape[axis];
  const bool is_even = given == nullptr || given->shape[0] == 0;
  return split_into(c, x, axis, is_even ? even_lengths(size, ceil_divide(size, count), count) : c.sizes(given, size));
}

Value reverse_sequence(Call& c) {
  const Value x = c.at(0);
  const int time = c["time_axis"].axis(x->rank(), 0);
  const Value lengths = c.along_axis(c.at(1, 1), c["batch_axis"].axis(x->rank(), 1), x->rank());
  return reversed_within(c, x, time, lengths);
}

constexpr Row kSlicingRows[] = {
    {"Slice", slice},
    {"Split", split},
    {"ReverseSequence", reverse_sequence},
};

}  // namespace

Values split_into(const Call& c, Value x, int axis, const Shape& lengths) {
  Values pieces;
  Size start = 0;
  for (const Size& length : lengths) {
    pieces.push_back(c.slice(x, axis, start, length));
    start = start + length;
  }
  c.graph().unify(start, x->shape[axis], "the lengths of the pieces and of the whole");
  return pieces;
}

Shape even_lengths(const Size& total, const Size& length, int64_t count) {
  Shape lengths(count, length);
  if (count > 0) lengths.back() = total - length * (count - 1);
  return lengths;
}

Value reversed_within(const Builder& b, Value x, int axis, Value lengths) {
  const Value places = b.iota(x->shape[axis], axis, x->rank());
  return b.gather(x, axis, b.where(b.binary(Fn::kLess, places, lengths), b.sub(plus(b, lengths, -1), places), places));
}

Family slicing_family() { return {"Slicing", kSlicingRows}; }

}  // namespace xg::importers::onnx
