#include "graph/builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "graph/reference/interpreter.h"

namespace xg::graph {
namespace {

void require_axis(int axis, int count) {
  XG_REQUIRE(axis >= 0 && axis < count, "axis ", axis, " is not among ", count);
}

}  // namespace

Axes identity_order(int rank) {
  Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Axes inverse_order(const Axes& order) {
  Axes inverse(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) inverse.at(order[axis]) = static_cast<int>(axis);
  return inverse;
}

Value Builder::make(Op op, Values operands) const {
  while (!operands.empty() && operands.back() == nullptr) operands.pop_back();
  if (std::count(operands.begin(), operands.end(), nullptr) > 0) fail(Code::kInternal, "an operand is missing");
  return graph_->add(std::move(op), std::move(operands));
}

Value Builder::input(const std::string& name, DType dtype, Shape shape) const {
  for (const Port& port : graph_->inputs) XG_REQUIRE(port.name != name, "two inputs are named ", name);
  const Value value = make(Input{name, dtype, std::move(shape)});
  graph_->inputs.push_back({name, value});
  return value;
}

void Builder::output(const std::string& name, Value value) const { graph_->outputs.push_back({name, value}); }

void Builder::check(Value condition, const std::string& message) const {
  graph_->checks.push_back(make(Check{message}, {condition}));
}

Size Builder::measure(Value value, const Size& most, int64_t least) const {
  const auto* known = value->as<SizeValue>();
  if (known == nullptr) return measure_each(reshape(value, {1}), most, least)[0];
  graph_->require(at_most(least, known->size), cat("the size ", known->size.text(), " must be at least ", least));
  return known->size;
}

Shape Builder::measure_each(Value vector, const Size& most, int64_t least) const {
  // Large enough for the windows that may follow, since XNNGraphs are declared at the example's sizes.
  constexpr int64_t kExample = 64;
  XG_REQUIRE(vector->rank() == 1 && !is_float(vector->dtype), "sizes must be integers");
  vector = cast(vector, DType::kI64);
  if (vector->is_constant) {
    const Dims sizes = evaluate_constant(vector).integers();
    for (const int64_t size : sizes) XG_REQUIRE(size >= least, "the size ", size, " must be at least ", least);
    return to_shape(sizes);
  }
  for (const Value check : graph_->checks) {
    const auto* earlier = check->as<Measure>();
    if (earlier != nullptr && check->input(0) == vector && earlier->symbols[0].lowest() >= least)
      return earlier->symbols;
  }
  const int64_t highest = most.is_static() ? most.value() : most.highest();
  Shape symbols(vector->shape[0].value(), least);
  if (symbols.empty()) return symbols;
  if (highest <= least) {
    check(binary(Fn::kEqual, vector, integer(least)), cat("a size must be ", least));
    return symbols;
  }
  const int64_t example = std::clamp(std::clamp<int64_t>(most.example(), 2, kExample), least, highest);
  for (Size& symbol : symbols)
    symbol = Size::symbol(cat("measured_", graph_->next_serial()), least, highest, example, true);
  graph_->checks.push_back(make(Measure{symbols}, {vector}));
  return symbols;
}

Value Builder::constant(Tensor tensor) const { return make(Constant{std::move(tensor)}); }
Value Builder::scalar(double value, DType dtype) const { return constant(Tensor::from_floats(dtype, {}, {&value, 1})); }
Value Builder::integer(int64_t value, DType dtype) const {
  return constant(Tensor::from_integers(dtype, {}, {&value, 1}));
}

Value Builder::size_value(const Size& size, DType dtype) const {
  return size.is_static() ? integer(size.value(), dtype) : cast(make(SizeValue{size}), dtype);
}

Value Builder::iota(const Size& length) const { return make(Iota{length}); }
Value Builder::iota(const Size& length, int axis, int rank) const { return along_axis(iota(length), axis, rank); }
Value Builder::full(const Shape& shape, double value, DType dtype) const {
  return broadcast(scalar(value, dtype), shape);
}

Values Builder::aligned(Values operands) const {
  int rank = 0;
  for (const Value operand : operands) rank = std::max(rank, operand->rank());
  for (Value& operand : operands) {
    if (operand->rank() > 0) operand = with_rank(operand, rank);
  }
  return operands;
}

Value Builder::unary(Fn fn, Value x) const { return make(Elementwise{fn}, {x}); }
Value Builder::binary(Fn fn, Value a, Value b) const { return make(Elementwise{fn}, aligned({a, b})); }
Value Builder::where(Value condition, Value a, Value b) const { return make(Where{}, aligned({condition, a, b})); }
Value Builder::cast(Value x, DType dtype) const { return make(Cast{dtype}, {x}); }

Value Builder::clamp(Value x, double min, double max) const {
  if (x->dtype == DType::kF32 && min <= max) return make(Clamp{static_cast<float>(min), static_cast<float>(max)}, {x});
  const DTypeInfo& type = info(x->dtype);
  const double lowest = type.is_float ? -HUGE_VAL : static_cast<double>(type.lowest);
  const double highest = type.is_float ? HUGE_VAL : static_cast<double>(type.highest);
  if (min > lowest || std::isnan(min)) x = binary(Fn::kMaximum, x, min);
  if (max < highest || std::isnan(max)) x = binary(Fn::kMinimum, x, max);
  return x;
}

Value Builder::reshape(Value x, Shape shape) const { return make(Reshape{std::move(shape)}, {x}); }

Value Builder::with_rank(Value x, int rank) const {
  XG_REQUIRE(x->rank() <= rank, "shape ", text(x->shape), " has more than ", rank, " axes");
  if (x->rank() == rank) return x;
  Shape shape(rank - x->rank(), 1);
  shape.insert(shape.end(), x->shape.begin(), x->shape.end());
  return reshape(x, std::move(shape));
}

Value Builder::along_axis(Value vector, int axis, int rank) const {
  require_axis(axis, rank);
  Shape shape(rank, 1);
  shape[axis] = element_count(vector->shape);
  return reshape(vector, std::move(shape));
}

Value Builder::unsqueeze(Value x, int axis) const {
  require_axis(axis, x->rank() + 1);
  Shape shape = x->shape;
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, std::move(shape));
}

Value Builder::squeeze(Value x, const Axes& axes) const {
  Shape shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (std::count(axes.begin(), axes.end(), axis) == 0) shape.push_back(x->shape[axis]);
  }
  return reshape(x, std::move(shape));
}

Value Builder::permute(Value x, Axes order) const { return make(Permute{std::move(order)}, {x}); }

Value Builder::transpose(Value x, int first, int second) const {
  for (const int axis : {first, second}) require_axis(axis, x->rank());
  Axes order = identity_order(x->rank());
  std::swap(order[first], order[second]);
  return permute(x, std::move(order));
}

Value Builder::move_axis(Value x, int from, int to) const {
  for (const int axis : {from, to}) require_axis(axis, x->rank());
  Axes order = identity_order(x->rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return permute(x, std::move(order));
}

Value Builder::slice(Value x, int axis, const Size& start, const Size& length, int64_t step) const {
  return make(Slice{axis, start, length, step}, {x});
}

Value Builder::select(Value x, int axis, const Size& index) const { return squeeze(slice(x, axis, index, 1), {axis}); }

Value Builder::flip(Value x, int axis) const {
  require_axis(axis, x->rank());
  return slice(x, axis, x->shape[axis] - 1, x->shape[axis], -1);
}

Value Builder::broadcast(Value x, const Shape& shape) const {
  return make(Broadcast{shape}, {with_rank(x, static_cast<int>(shape.size()))});
}

Value Builder::concat(Values parts, int axis) const { return make(Concat{axis}, std::move(parts)); }

Value Builder::pad(Value x, Shape before, Shape after, double fill) const {
  return make(Pad{std::move(before), std::move(after)}, {x, scalar(fill, x->dtype)});
}

Value Builder::gather(Value data, int axis, Value index) const { return make(Gather{axis}, {data, index}); }

Value Builder::take(Value data, int axis, Value index) const {
  const Value picked = gather(data, axis, along_axis(index, axis, data->rank()));
  Shape shape = data->shape;
  shape.insert(shape.erase(shape.begin() + axis), index->shape.begin(), index->shape.end());
  return reshape(picked, std::move(shape));
}

Value Builder::reduce(ReduceOp op, Value x, Axes axes, bool keep_axes) const {
  std::sort(axes.begin(), axes.end());
  const Value reduced = make(Reduce{op, axes}, {x});
  return keep_axes ? reduced : squeeze(reduced, axes);
}

Value Builder::linear(Value x, Value weight, Value bias) const { return make(Linear{}, {x, weight, bias}); }
Value Builder::matmul(Value a, Value b) const { return make(MatMul{}, aligned({a, b})); }

}  // namespace xg::graph
