
#include "graph/compose/selection.h"

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

Values places_by_axis(Call& c) {
  const Value x = c.with_rank(c.self().tensor(), std::max(c.self().alias().rank(), 1));
  return coordinates_of(c, true_places(c, x), x->shape);
}

Value masked_select(Call& c) {
  const Shape shape = broadcast_shape(c, {c.self().alias().shape(), c["mask"].alias().shape()});
  return c.gather(flattened(c, c.broadcast(c.self().tensor(), shape)), 0,
                  true_places(c, c.broadcast(c["mask"].tensor(), shape)));
}

template <bool in_runs>
Values unique(Call& c) {
  c.ignore({"sorted"});
  const Value given = c.self().tensor();
  const bool has_axis = c["dim"].given() && given->rank() > 0;
  const Value x = has_axis ? given : flattened(c, given);
  const int axis = c["dim"].axis(x->rank(), 0);
  const Distinct distinct = distinct_slices(c, x, axis, in_runs);
  const Value inverse = has_axis ? distinct.inverse : c.reshape(distinct.inverse, given->shape);
  return {c.take(x, axis, distinct.firsts), c["return_inverse"].flag() ? inverse : nullptr,
          c["return_counts"].flag() ? distinct.counts : nullptr};
}

Value bincount(Call& c) {
  const Value x = c.self().as(DType::kI64);
  const Value largest = c.reduce(ReduceOp::kMaximum, c.pad(x, {1}, {0}, -1), {0});
  const Size bins = c.measure(c.binary(Fn::kMaximum, plus(c, largest, 1), c["minlength"].as(DType::kI64, 0)));
  return c.cast(tally(c, x, bins, c["weights"].given() ? c["weights"].as(c.result_dtype()) : nullptr),
                c.result_dtype());
}

// The tuples of indices that rise, in order.
Value combinations(Call& c) {
  const Value x = c.self().tensor();
  const int64_t length = c["r"].integer(2);
  XG_REQUIRE(length >= 0 && length <= static_cast<int64_t>(kMaxRank), "its tuples are too long");
  const Fn rises = c["with_replacement"].flag() ? Fn::kLessEqual : Fn::kLess;
  if (length == 0) return c.full({0}, 0, x->dtype);
  const auto index = [&](int axis) { return c.iota(x->shape.at(0), axis, static_cast<int>(length)); };
  Value is_kept = c.full(Shape(length, x->shape.at(0)), 1, DType::kBool);
  for (int axis = 1; axis < length; ++axis)
    is_kept = c.binary(Fn::kAnd, is_kept, c.binary(rises, index(axis - 1), index(axis)));
  return c.take(x, 0, nonzero(c, is_kept));
}

constexpr Row kSelectionRows[] = {
    {"nonzero argwhere", [](Call& c) { return nonzero(c, c.self().tensor()); }},
    {"nonzero_numpy where.default", places_by_axis},
    {"masked_select", masked_select},
    {"_unique _unique2 unique_dim", unique<false>},
    {"unique_consecutive unique_dim_consecutive", unique<true>},
    {"bincount", bincount},
    {"combinations", combinations},
};

}  // namespace

Family selection_family() {
  return {.title = "Sizes from data", .rows = kSelectionRows, .rounding = HalfRounding::kBoth};
}

}  // namespace xg::importers::pt2
