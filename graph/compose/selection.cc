#include "graph/compose/selection.h"

#include <algorithm>
#include <bit>

#include "base/limits.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/control.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {
namespace {

// The order that sorts the rows of a matrix: a stable sort by each column, from the last.
Value order_of_rows(const Builder& b, Value rows) {
  const Size count = rows->shape[0];
  const auto by_column = [&](Value index, const Values& order) -> Iteration {
    const Value column = row_at(b, rows, 1, b.sub(b.size_value(rows->shape[1] - 1), index));
    return {{b.gather(order[0], 0, b.make(Sort{0, count}, {b.gather(column, 0, order[0])}))}};
  };
  return rows->shape[1] == 1 ? b.make(Sort{0, count}, {flattened(b, rows)})
                             : scan(b, rows->shape[1], {b.iota(count)}, by_column)[0];
}

Value sum_of_all(const Builder& b, Value vector) { return b.reduce(ReduceOp::kSum, vector, {0}); }

}  // namespace

Value flattened(const Builder& b, Value x) { return merge_axes(b, x, 0, x->rank()); }

Value running_sum(const Builder& b, Value x, int axis) { return b.make(Scan{ReduceOp::kSum, axis}, {x}); }

// Each true element's place goes to its rank among them, and the others' to a first slot that is then dropped.
Value true_places(const Builder& b, Value x) {
  const Value marks = flattened(b, b.cast(b.cast(x, DType::kBool), DType::kI64));
  const Size count = b.measure(sum_of_all(b, marks), marks->shape[0]);
  const Value slots = b.mul(running_sum(b, marks), marks);
  return b.slice(b.make(Scatter{0}, {b.full({count + 1}, 0, DType::kI64), slots, b.iota(marks->shape[0])}), 0, 1,
                 count);
}

Values coordinates_of(const Builder& b, Value places, const Shape& shape) {
  Values coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    coordinates[axis] = axis == 0 ? places : b.binary(Fn::kRemainder, places, b.size_value(shape[axis]));
    places = b.div(places, b.size_value(shape[axis]));
  }
  return coordinates;
}

Value nonzero(const Builder& b, Value x) {
  const Value places = true_places(b, x);
  return x->rank() == 0 ? b.full({places->shape[0], 0}, 0, DType::kI64)
                        : stack(b, coordinates_of(b, places, x->shape), 1);
}

Value tally(const Builder& b, Value x, const Size& bins, Value weights) {
  if (weights == nullptr) weights = b.full(x->shape, 1, DType::kI64);
  return b.make(Scatter{0, ScatterMode::kAdd}, {b.full({bins}, 0, weights->dtype), b.cast(x, DType::kI64), weights});
}

Value repeat_sources(const Builder& b, Value counts, const Size& length) {
  counts = b.cast(counts, DType::kI64);
  b.check(b.binary(Fn::kLessEqual, b.integer(0), counts), "a count of repeats is negative");
  b.check(b.binary(Fn::kEqual, sum_of_all(b, counts), b.size_value(length)),
          "the repeats do not add up to the result's size");
  return running_sum(b, b.slice(tally(b, running_sum(b, counts), length + 1), 0, 0, length));
}

Value repeat_sources(const Builder& b, Value counts) {
  return repeat_sources(b, counts, b.measure(sum_of_all(b, b.cast(counts, DType::kI64))));
}

Distinct distinct_slices(const Builder& b, Value x, int axis, bool in_runs) {
  const Size count = x->shape.at(axis);
  if (count == 0) return {b.iota(0), b.iota(0), b.iota(0)};
  const Value rows = merge_axes(b, b.move_axis(x, axis, 0), 1, x->rank());
  const Value order = in_runs ? b.iota(count) : order_of_rows(b, rows);
  const Value earlier = b.gather(order, 0, b.binary(Fn::kMaximum, plus(b, b.iota(count), -1), 0.0));
  const Value differs = b.cast(b.binary(Fn::kNotEqual, b.take(rows, 0, order), b.take(rows, 0, earlier)), DType::kI64);
  const Value starts = b.binary(Fn::kOr, b.cast(b.reduce(ReduceOp::kSum, differs, {1}, false), DType::kBool),
                                equals_number(b, b.iota(count), 0));
  const Value firsts = b.gather(order, 0, true_places(b, starts));
  const Value groups = plus(b, running_sum(b, b.cast(starts, DType::kI64)), -1);
  return {firsts, b.make(Scatter{0}, {groups, order, groups}), tally(b, groups, firsts->shape[0])};
}

// A binary search, written out.
Value count_before(const Builder& b, Value boundaries, Value values, bool right) {
  const int axis = boundaries->rank() - 1;
  const Size size = boundaries->shape.at(axis);
  if (size.lowest() < 1) boundaries = pad_axis(b, boundaries, axis, 0, 1);
  Value count = b.full(values->shape, 0, DType::kI64);
  const auto longest = static_cast<uint64_t>(std::min(size.highest(), kMaxTensorBytes));
  for (auto step = static_cast<int64_t>(std::bit_floor(longest)); step > 0; step /= 2) {
    const Value probe = b.add(count, b.integer(step - 1));
    const Value boundary = b.gather(boundaries, axis, clamp_index(b, probe, boundaries->shape[axis]));
    const Value stops = b.binary(Fn::kOr, b.binary(right ? Fn::kLess : Fn::kLessEqual, values, boundary),
                                 b.binary(Fn::kLessEqual, b.size_value(size), probe));
    count = b.where(stops, count, plus(b, probe, 1));
  }
  return count;
}

Value is_among(const Builder& b, Value x, Value set) {
  constexpr int64_t kMostCompared = 8;
  set = flattened(b, set);
  const Size size = set->shape[0];
  if (size.is_static() && size.value() <= kMostCompared) {
    Value found = b.full(x->shape, 0, DType::kBool);
    for (int64_t i = 0; i < size.value(); ++i)
      found = b.binary(Fn::kOr, found, b.binary(Fn::kEqual, x, b.select(set, 0, i)));
    return found;
  }
  const Value sorted = first_in_order(b, set, 0, size, false)[0];
  const Value values = flattened(b, x);
  const Value place = count_before(b, b.where(is_nan(b, sorted), highest_value(b, x->dtype), sorted), values, false);
  const Value is_there = b.binary(Fn::kEqual, b.gather(pad_axis(b, sorted, 0, 0, 1), 0, place), values);
  return b.reshape(b.binary(Fn::kAnd, is_there, b.binary(Fn::kLess, place, b.size_value(size))), x->shape);
}

}  // namespace xg::graph::compose
