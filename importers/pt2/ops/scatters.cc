#include <algorithm>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/advanced_index.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/slicing.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

using graph::Scatter;
using graph::ScatterMode;

Value scattered(Call& c, Value data, int axis, Value index, Value updates, ScatterMode mode) {
  if (data->dtype != DType::kBool || mode == ScatterMode::kReplace)
    return c.make(Scatter{axis, mode}, {data, index, updates});
  const bool is_or = mode == ScatterMode::kAdd || mode == ScatterMode::kMaximum;
  const Scatter op{axis, is_or ? ScatterMode::kMaximum : ScatterMode::kMinimum};
  return c.cast(c.make(op, {c.cast(data, DType::kU8), index, c.cast(updates, DType::kU8)}), DType::kBool);
}

// Combines as the arguments `reduce` and `include_self` say, or else by `mode`.
Value combined(Call& c, Value data, int axis, Value index, Value updates, ScatterMode mode) {
  const std::string_view name = c["reduce"].text();
  Value identity = like(c, data, 0);
  if (name == "add" || name == "sum" || name == "mean") {
    mode = ScatterMode::kAdd;
  } else if (name == "multiply" || name == "prod") {
    mode = ScatterMode::kMultiply;
    identity = like(c, data, 1);
  } else if (name == "amax" || name == "amin") {
    mode = name == "amax" ? ScatterMode::kMaximum : ScatterMode::kMinimum;
    identity = name == "amax" ? lowest_value(c, data->dtype) : highest_value(c, data->dtype);
  } else if (!name.empty()) {
    refuse("the reduction \"", name, "\" is not supported");
  }
  const auto everywhere = [&](Value number) { return c.broadcast(number, index->shape); };
  const bool includes_self = c["include_self"].flag(true);
  if (!includes_self) data = c.make(Scatter{axis}, {data, index, everywhere(identity)});
  const Value result = scattered(c, data, axis, index, updates, mode);
  if (name != "mean") return result;
  const Value counts = scattered(c, c.full(data->shape, includes_self ? 1 : 0, data->dtype), axis, index,
                                 everywhere(like(c, data, 1)), ScatterMode::kAdd);
  return c.binary(is_float(data->dtype) ? Fn::kDivide : Fn::kFloorDivide, result, c.binary(Fn::kMaximum, counts, 1.0));
}

template <ScatterMode mode>
Value scatter(Call& c) {
  const Alias result = c.fresh(c.self().tensor_of_any_rank());
  const int axis = c["dim"].axis(result.rank());
  const Value index = c.as_index(c["index"].tensor_of_any_rank());
  Value updates = c.either("src", "value").as(result.read()->dtype);
  if (element_count(index->shape) == Size(0)) {
    c.ignore({"reduce", "include_self"});
    return result.read();
  }
  updates = updates->rank() == 0 ? c.broadcast(updates, index->shape) : part_under(c.fresh(updates), -1, index).read();
  const Alias part = part_under(result, axis, index);
  part.write(combined(c, part.read(), axis, index, updates, mode));
  return result.read();
}

// Whole slices along one axis. `wraps` is whether PyTorch lets the index be negative.
template <ScatterMode mode, bool wraps = false>
Value update_slices(Call& c) {
  const Value x = c.self().tensor_of_any_rank();
  const int axis = c["dim"].axis(x->rank());
  Value index = c.as_index(c.with_rank(c["index"].tensor(), 1));
  if (wraps) index = wrap_index(c, index, x->shape[axis]);
  index = c.along_axis(index, axis, x->rank());
  const Value updates = scaled_by(c, c.either("source", "value").as(x->dtype), c["alpha"]);
  return combined(c, x, axis, index, updates->rank() == 0 ? c.broadcast(updates, index->shape) : updates, mode);
}

// The true places of the mask, in order, take the elements of `source`.
Value fill_in_order(Call& c, Value x, Value mask, Value source) {
  const Value marks = merge_axes(c, c.cast(mask, DType::kI64), 0, mask->rank());
  const Value place = c.mul(plus(c, c.make(graph::Scan{ReduceOp::kSum, 0}, {marks}), -1), marks);
  if (source->shape.at(0).lowest() < 1) {
    c.check(c.binary(Fn::kLessEqual, c.reduce(ReduceOp::kSum, marks, {0}), c.size_value(source->shape[0])),
            "a mask selects more elements than there are values");
    source = pad_axis(c, source, 0, 0, 1);
  }
  const Value values = c.take(source, 0, c.as_index(c.reshape(place, mask->shape)));
  return c.where(c.reshape(mask, joined(mask->shape, Shape(values->rank() - mask->rank(), 1))), values, x);
}

Value masked_scatter(Call& c) {
  const Value source = c["source"].tensor();
  const Value mask = c.broadcast(c["mask"].as(DType::kBool), c.result_shape());
  return fill_in_order(c, c.self().tensor(), mask, merge_axes(c, source, 0, source->rank()));
}

// x[:, mask] = values needs no count of the mask if the values do not vary along it. The mask covers the axes from
// `axis` on. Otherwise this gives null.
Value put_by_mask(Call& c, Value x, int axis, Value mask, Value values, bool accumulates) {
  const int trailing = x->rank() - axis - mask->rank();
  XG_REQUIRE(trailing >= 0, "its mask does not fit the tensor");
  values = c.with_rank(values, std::max(values->rank(), axis + 1 + trailing));
  values = c.squeeze(values, axis_range(0, values->rank() - (axis + 1 + trailing)));
  if (values->shape[axis] != Size(1)) return nullptr;
  const Value result = c.where(c.reshape(mask, joined(mask->shape, Shape(trailing, 1))),
                               c.reshape(values, spliced(values->shape, axis, axis + 1, Shape(mask->rank(), 1))),
                               accumulates ? c.full(x->shape, 0, x->dtype) : x);
  return accumulates ? c.binary(x->dtype == DType::kBool ? Fn::kOr : Fn::kAdd, x, result) : result;
}

Value put_at(Call& c, Value x, const Values& indices, Value values) {
  const bool accumulates = c["accumulate"].flag();
  const auto is_given = [](Value index) { return index != nullptr; };
  if (const auto mask = std::ranges::find_if(indices, is_mask);
      mask != indices.end() && std::ranges::count_if(indices, is_given) == 1) {
    const int axis = static_cast<int>(mask - indices.begin());
    if (const Value result = put_by_mask(c, x, axis, c.cast(*mask, DType::kBool), values, accumulates)) return result;
  }
  const AdvancedIndex plan = AdvancedIndex::plan(c, x->shape, indices);
  const Value data = plan.rearrange(c, x);
  const Shape selected = spliced(data->shape, plan.axis, plan.axis + 1, plan.index->shape);
  values = c.squeeze(values, axis_range(0, values->rank() - static_cast<int>(selected.size())));
  values = merge_axes(c, c.broadcast(values, selected), plan.axis, plan.axis + plan.index->rank());
  const Value index = c.along_axis(merge_axes(c, plan.index, 0, plan.index->rank()), plan.axis, data->rank());
  const ScatterMode mode = accumulates ? ScatterMode::kAdd : ScatterMode::kReplace;
  return plan.restore(c, scattered(c, data, plan.axis, index, values, mode), x->shape);
}

Value index_put(Call& c) {
  c.ignore({"unsafe"});
  const Value x = c.self().tensor();
  return put_at(c, x, index_list(c["indices"]), c["values"].as(x->dtype));
}

Value put(Call& c) {
  const Value x = c.self().tensor();
  const Value index = c["index"].tensor();
  const Value source = c.reshape(c["source"].tensor(), index->shape);
  return c.reshape(put_at(c, merge_axes(c, x, 0, x->rank()), {index}, source), x->shape);
}

// A copy of the tensor, with `src` written through a view of it.
template <Alias (*view)(Call&, Alias)>
Value write_through(Call& c) {
  const Alias result = c.fresh(c.self().tensor());
  view(c, result).write(c["src"].tensor());
  return result.read();
}

Alias plain_diagonal(Call& c, Alias x) { return diagonal_view(c, x); }

Value fill_diagonal(Call& c) {
  const Alias result = c.fresh(c.self().tensor());
  if (result.rank() != 2 || c["wrap"].flag()) refuse("only the main diagonal of a matrix can be filled");
  diagonal_view(c, result).write(c["fill_value"].as(result.read()->dtype));
  return result.read();
}

constexpr Row kScatterRows[] = {
    {"index_put _unsafe_index_put _index_put_impl", index_put},
    {"put", put},
    {"index_copy index_reduce", update_slices<ScatterMode::kReplace>},
    {"index_add", update_slices<ScatterMode::kAdd>},
    {"index_fill", update_slices<ScatterMode::kReplace, true>},
    {"scatter scatter_reduce", scatter<ScatterMode::kReplace>},
    {"scatter_add", scatter<ScatterMode::kAdd>},
    {"masked_scatter", masked_scatter},
    {"slice_scatter", write_through<slice_view>},
    {"select_scatter", write_through<select_view>},
    {"diagonal_scatter", write_through<plain_diagonal>},
    {"as_strided_scatter", write_through<strided_view>},
    {"fill_diagonal", fill_diagonal},
};

}  // namespace

Family scatter_family() { return {"Writing by index", kScatterRows}; }

}  // namespace xg::importers::pt2
