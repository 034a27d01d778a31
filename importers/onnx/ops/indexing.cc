#include "graph/compose/movement.h"
#include "graph/compose/selection.h"
#include "graph/compose/shapes.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

using graph::Scatter;
using graph::ScatterMode;

Value index_into(Call& c, Value index, const Size& size) {
  XG_REQUIRE(index->dtype == DType::kI64 || index->dtype == DType::kI32, "its indices are ", name_of(index->dtype));
  return c.context().symbolic.simplest(wrap_index(c, index, size));
}

Value gather(Call& c) {
  const Value x = c.stored(0);
  const int axis = c["axis"].axis(x->rank(), 0);
  const Value index = index_into(c, c.at(1), x->shape[axis]);
  const std::optional<Shape> known = c.context().symbolic.known(index);
  if (!known || known->size() != 1) return c.take(x, axis, index);
  return c.reshape(c.slice(x, axis, known->front(), 1), spliced(x->shape, axis, axis + 1, index->shape));
}

Value gather_elements(Call& c) {
  Value x = c.stored(0);
  const int axis = c["axis"].axis(x->rank(), 0);
  const Value index = c.at(1, x->rank());
  for (int other = 0; other < x->rank(); ++other) {
    if (other != axis) x = c.slice(x, other, 0, index->shape[other]);
  }
  return c.gather(x, axis, index_into(c, index, x->shape[axis]));
}

// One index into these axes as if they were flattened, from one for each. A negative one is out of range.
Value flat_index(Call& c, const Values& indices, const Shape& sizes) {
  Value flat = c.integer(0);
  Value is_inside = nullptr;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Value index = c.cast(index_into(c, indices[i], sizes[i]), DType::kI64);
    flat = i == 0 ? index : c.add(c.mul(flat, c.size_value(sizes[i])), index);
    const Value fits = is_within(c, index, sizes[i]);
    is_inside = i == 0 ? fits : c.binary(Fn::kAnd, is_inside, fits);
  }
  return sizes.size() > 1 ? c.where(is_inside, flat, c.integer(-1)) : flat;
}

// The flat index of each tuple of input 1, into the axes of `x` from `first` on; and the axis after those.
std::pair<Value, int> tuple_index(Call& c, Value x, int first) {
  const Value tuples = c.at(1);
  const int last = wrap_axis(-1, tuples->rank());
  const int64_t depth = tuples->shape[last].value();
  XG_REQUIRE(first <= last && depth <= x->rank() - first, "its indices do not fit shape ", text(x->shape));
  Values indices;
  for (int64_t i = 0; i < depth; ++i) indices.push_back(c.select(tuples, last, i));
  const int end = first + static_cast<int>(depth);
  return {c.broadcast(flat_index(c, indices, part_of(x->shape, first, end)), part_of(tuples->shape, 0, last)), end};
}

Value gather_nd(Call& c) {
  const Value x = c.stored(0);
  const int batch = c["batch_dims"].axis(x->rank(), 0);
  const auto [index, end] = tuple_index(c, x, batch);
  const Shape rest = part_of(x->shape, end, x->rank());
  const Value rows = c.reshape(merge_axes(c, index, batch, index->rank()),
                               joined(merge_axes(c, index, batch, index->rank())->shape, Shape(rest.size(), 1)));
  return c.reshape(c.gather(merge_axes(c, x, batch, end), batch, rows), joined(index->shape, rest));
}

Value scattered(Call& c, Value x, int axis, Value index, Value updates) {
  const std::string_view how = c["reduction"].choice({"none", "add", "mul", "max", "min", "mean"});
  const ScatterMode mode = how == "none"  ? ScatterMode::kReplace
                           : how == "mul" ? ScatterMode::kMultiply
                           : how == "max" ? ScatterMode::kMaximum
                           : how == "min" ? ScatterMode::kMinimum
                                          : ScatterMode::kAdd;
  const Value result = c.make(Scatter{axis, mode}, {x, index, updates});
  if (how != "mean") return result;
  const DType wide = is_float(x->dtype) ? x->dtype : DType::kI64;
  const auto summed = [&](Value own, Value more) { return c.make(Scatter{axis, mode}, {own, index, more}); };
  const Value counts = summed(c.full(x->shape, 1, wide), c.full(index->shape, 1, wide));
  const Value sums = summed(c.cast(x, wide), c.cast(updates, wide));
  return c.cast(c.binary(is_float(wide) ? Fn::kDivide : Fn::kFloorDivide, sums, counts), x->dtype);
}

Value scatter_elements(Call& c) {
  const Value x = c.at(0);
  const int axis = c["axis"].axis(x->rank(), 0);
  const Value index = c.at(1, x->rank());
  if (with_size(index->shape, axis, 1) == with_size(x->shape, axis, 1)) {
    return scattered(c, x, axis, index_into(c, index, x->shape[axis]), c.at(2));
  }
  Values indices;
  for (int i = 0; i < x->rank(); ++i) indices.push_back(i == axis ? index : c.iota(index->shape[i], i, x->rank()));
  const auto flat = [&](Value y) { return flattened(c, y); };
  return c.reshape(scattered(c, flat(x), 0, flat(flat_index(c, indices, x->shape)), flat(c.at(2))), x->shape);
}

Value scatter_nd(Call& c) {
  const Value x = c.at(0);
  const auto [index, end] = tuple_index(c, x, 0);
  const Value rows = merge_axes(c, x, 0, end);
  const Value updates = c.reshape(c.at(2), with_size(rows->shape, 0, element_count(index->shape)));
  return c.reshape(scattered(c, rows, 0, c.along_axis(index, 0, rows->rank()), updates), x->shape);
}

Value tensor_scatter(Call& c) {
  const Value cache = c.at(0);
  const int rank = cache->rank();
  const int axis = c["axis"].axis(rank, -2);
  Value places = c.iota(c.at(1, rank)->shape[axis], axis, rank);
  if (c.has(2)) places = c.add(places, c.along_axis(c.at(2, 1), 0, rank));
  if (c["mode"].choice({"linear", "circular"}) == "circular") {
    places = c.binary(Fn::kRemainder, places, c.size_value(cache->shape[axis]));
  }
  return c.make(Scatter{axis}, {cache, places, c.at(1)});
}

Data top_k(Call& c) {
  c.ignore({"sorted"});
  const Value x = c.at(0);
  const int axis = c["axis"].axis(x->rank(), -1);
  const Size count = c["k"].given() ? Size(c["k"].integer()) : c.size(c.at(1), x->shape[axis]);
  const Values found = first_in_order(c, x, axis, count, c["largest"].flag(true));
  return {c.like_inputs(found[0]), typed(found[1])};
}

Datum non_zero(Call& c) {
  const Value x = c.at(0);
  return typed(c.transpose(nonzero(c, x->rank() == 0 ? c.reshape(x, {1}) : x), 0, 1));
}

// Without an axis, the tensor is taken as flat.
std::pair<Value, int> along_given_axis(Call& c) {
  if (!c["axis"].given()) return {flattened(c, c.at(0)), 0};
  return {c.at(0), c["axis"].axis(c.at(0)->rank(), 0)};
}

Value compress(Call& c) {
  const auto [x, axis] = along_given_axis(c);
  return c.take(x, axis, true_places(c, c.at(1, 1)));
}

Data unique(Call& c) {
  const auto [x, axis] = along_given_axis(c);
  Distinct found = distinct_slices(c, x, axis);
  if (!c["sorted"].flag(true)) {
    const Size count = found.firsts->shape[0];
    const Value order = c.make(graph::Sort{0, count}, {found.firsts});
    const Value ranks = c.make(graph::Sort{0, count}, {order});
    found = {c.take(found.firsts, 0, order), c.take(ranks, 0, found.inverse), c.take(found.counts, 0, order)};
  }
  return {c.like_inputs(c.take(x, axis, found.firsts)), typed(found.firsts), typed(found.inverse), typed(found.counts)};
}

constexpr Row kIndexingRows[] = {
    {"NonZero", non_zero},
    {"Compress", compress},
    {"Unique", unique},
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"Scatter ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter},
    {"TopK", top_k},
};

}  // namespace

Family indexing_family() { return {"Indexing and selecting", kIndexingRows}; }

}  // namespace xg::importers::onnx
