#include <algorithm>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/selection.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

Values sort(Call& c) {
  c.ignore({"stable"});
  const Value x = c.self().tensor_of_any_rank();
  const int axis = c["dim"].axis(x->rank(), -1);
  return first_in_order(c, x, axis, x->shape[axis], c["descending"].flag());
}

Values topk(Call& c) {
  c.ignore({"sorted"});
  const Value x = c.self().tensor_of_any_rank();
  return first_in_order(c, x, c["dim"].axis(x->rank(), -1), c["k"].size(), c["largest"].flag(true));
}

// The element at each of `positions`, which has size 1 on the axis, and the position.
Values picked(Call& c, Value x, int axis, Value positions) {
  Values results = {c.gather(x, axis, positions), positions};
  if (c["keepdim"].flag()) return results;
  for (Value& result : results) result = c.squeeze(result, {axis});
  return results;
}

Value kth_position(Call& c, Value x, int axis, const Size& k) {
  return c.slice(c.make(graph::Sort{axis, k}, {x}), axis, k - 1, 1);
}

Values kthvalue(Call& c) {
  const Value x = c.self().tensor_of_any_rank();
  const int axis = c["dim"].axis(x->rank(), -1);
  return picked(c, x, axis, kth_position(c, x, axis, c["k"].size()));
}

// The lower of two middle elements, or the first NaN.
Values median(Call& c) {
  Value x = c.self().tensor_of_any_rank();
  if (!c["dim"].given()) x = merge_axes(c, x, 0, x->rank());
  const int axis = c["dim"].axis(x->rank(), 0);
  const Value middle = kth_position(c, x, axis, floor_divide(x->shape[axis] + 1, 2));
  if (!is_float(x->dtype)) return picked(c, x, axis, middle);
  const Value has_nan = is_nan(c, c.reduce(ReduceOp::kMaximum, x, {axis}));
  return picked(c, x, axis, c.where(has_nan, c.reduce(ReduceOp::kArgMax, x, {axis}), middle));
}

// One less than the count of numbers along the axis, and at least 0.
Value last_number(Call& c, Value x, int axis) {
  const Value count = c.reduce(ReduceOp::kSum, c.cast(c.binary(Fn::kEqual, x, x), DType::kI64), {axis});
  return c.binary(Fn::kMaximum, plus(c, count, -1), 0.0);
}

Values median_of_numbers(Call& c) {
  Value x = c.self().tensor_of_any_rank();
  if (!c["dim"].given()) x = merge_axes(c, x, 0, x->rank());
  const int axis = c["dim"].axis(x->rank(), 0);
  const Value order = c.make(graph::Sort{axis, x->shape[axis]}, {x});
  return picked(c, x, axis, c.gather(order, axis, c.binary(Fn::kDivide, last_number(c, x, axis), 2.0)));
}

// The least of the most frequent values, and its last place.
Values mode(Call& c) {
  const Value x = c.self().tensor_of_any_rank();
  const int axis = c["dim"].axis(x->rank(), -1);
  const Values sorted = first_in_order(c, x, axis, x->shape[axis], false);
  const Value place = c.iota(x->shape[axis], axis, x->rank());
  const Value starts = c.binary(Fn::kNotEqual, sorted[0], rolled(c, sorted[0], axis, 1));
  const Value run_start = c.make(graph::Scan{ReduceOp::kMaximum, axis}, {c.where(starts, place, c.integer(0))});
  return picked(c, x, axis, c.gather(sorted[1], axis, c.reduce(ReduceOp::kArgMax, c.sub(place, run_start), {axis})));
}

Value search(Call& c, const Arg& sorted, const Arg& needles) {
  c.ignore({"out_int32"});
  const bool names_right = c["side"].text() == "right";
  const bool right = c["right"].flag() || names_right;
  auto [boundaries, values] = promoted_pair(c, sorted, needles);
  const int axis = wrap_axis(-1, boundaries->rank());
  if (const Value sorter = c["sorter"].optional_tensor()) boundaries = c.gather(boundaries, axis, c.as_index(sorter));
  if (axis == 0) values = merge_axes(c, values, 0, values->rank());
  const Value count = count_before(c, boundaries, values, right);
  return c.cast(c.reshape(count, c.result_shape()), c.result_dtype());
}

Value isin(Call& c) {
  c.ignore({"assume_unique"});
  const auto [x, tests] = promoted_pair(c, c.at(0), c.at(1));
  const Value found = is_among(c, x, tests);
  return c["invert"].flag() ? c.unary(Fn::kNot, found) : found;
}

template <bool skips_nan>
Value quantile(Call& c) {
  Value x = c.self().tensor_of_any_rank();
  if (!c["dim"].given()) x = merge_axes(c, x, 0, x->rank());
  const int axis = c["dim"].axis(x->rank(), 0);
  c.ignore({"keepdim"});
  const Size count = x->shape[axis];
  const Value sorted = first_in_order(c, x, axis, count, false)[0];
  const Value last = skips_nan ? last_number(c, x, axis) : c.size_value(count - 1);
  const Value place = c.mul(c.along_axis(c["q"].as(x->dtype), axis, x->rank()), c.cast(last, x->dtype));
  const auto at = [&](Fn rounding) {
    return c.gather(sorted, axis, c.as_index(c.cast(c.unary(rounding, place), DType::kI64)));
  };
  const std::string_view how = c["interpolation"].text("linear");
  Value result = at(how == "higher" ? Fn::kCeil : (how == "nearest" ? Fn::kRound : Fn::kFloor));
  if (how == "linear" || how == "midpoint") {
    const Value share = how == "linear" ? c.sub(place, c.unary(Fn::kFloor, place)) : like(c, x, 0.5);
    result = c.add(result, c.mul(share, c.sub(at(Fn::kCeil), result)));
  }
  const Value largest = c.slice(sorted, axis, count - 1, 1);
  return c.reshape(c.move_axis(skips_nan ? result : c.where(is_nan(c, largest), largest, result), axis, 0),
                   c.result_shape());
}

// One bin more takes the elements outside the range.
Value histogram(Call& c) {
  const Value x = merge_axes(c, c.self().floating(), 0, c.self().alias().rank());
  const Size bins = c["bins"].size(100);
  const double low = c["min"].real(0);
  const double high = c["max"].real(0);
  if (low >= high) refuse("its range must be given");
  const Value place = c.binary(Fn::kDivide, c.mul(plus(c, x, -low), c.size_value(bins, x->dtype)), high - low);
  const Value bin = c.where(c.binary(Fn::kEqual, x, c.clamp(x, low, high)), clamp_index(c, place, bins),
                            c.size_value(bins, x->dtype));
  const DType dtype = c.result_dtype();
  const Value counts = c.make(graph::Scatter{0, graph::ScatterMode::kAdd},
                              {c.full({bins + 1}, 0, dtype), c.cast(bin, DType::kI64), c.full(x->shape, 1, dtype)});
  return c.slice(counts, 0, 0, bins);
}

Value nonzero_static(Call& c) {
  const Value x = c.self().as(DType::kBool);
  const Size wanted = c["size"].size();
  if (x->rank() == 0) return c.full(c.result_shape(), 0, DType::kI64);
  const Value marks = merge_axes(c, c.cast(x, DType::kI32), 0, x->rank());
  const Values found = first_in_order(c, marks, 0, minimum(wanted, marks->shape[0]), true);
  const Values coordinates = coordinates_of(c, found[1], x->shape);
  const Value fill = c["fill_value"].as(DType::kI64, -1);
  const Value rows = c.where(c.unsqueeze(c.cast(found[0], DType::kBool), 1), stack(c, coordinates, 1), fill);
  return pad_or_cut(c, rows, {0, 0}, {wanted - rows->shape[0], 0}, fill);
}

constexpr Row kOrderingRows[] = {
    {"sort", sort},
    {"argsort", [](Call& c) { return sort(c)[1]; }},
    {"msort",
     [](Call& c) {
       return first_in_order(c, c.self().tensor_of_any_rank(), 0, c.self().tensor_of_any_rank()->shape[0], false)[0];
     }},
    {"topk", topk},
    {"kthvalue", kthvalue},
    {"median", median},
    {"nanmedian", median_of_numbers},
    {"mode", mode},
    {"quantile", quantile<false>},
    {"nanquantile", quantile<true>},
    {"histc", histogram},
    {"nonzero_static", nonzero_static},
    {"searchsorted", [](Call& c) { return search(c, c["sorted_sequence"], c["self"]); }},
    {"bucketize", [](Call& c) { return search(c, c["boundaries"], c["self"]); }},
    {"isin", isin},
};

}  // namespace

Family ordering_family() {
  return {.title = "Sorting and searching", .rows = kOrderingRows, .rounding = HalfRounding::kBoth};
}

}  // namespace xg::importers::pt2
