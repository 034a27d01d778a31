#include "importers/onnx/symbolic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/checked.h"
#include "base/error.h"
#include "graph/queries.h"
#include "graph/reference/interpreter.h"

namespace xg::importers::onnx {
namespace {

using Element = Symbolic::Element;
using Elements = Symbolic::Elements;
using graph::Tensor;

constexpr int64_t kMostFollowed = 64;  // Elements of one tensor.
constexpr int kMostFollowedDepth = 200;
constexpr int64_t kFinestFraction = 1024;

bool is_followed(Value x) {
  if (!is_static(x->shape)) return false;
  return checked_product(static_sizes(x->shape)).value_or(INT64_MAX) <= kMostFollowed;
}

bool holds_sizes(DType dtype) { return dtype == DType::kI64 || dtype == DType::kI32 || dtype == DType::kBool; }

// Whether float32 holds it without rounding, as it does any real size.
bool is_exact(const Element& x) { return x.top && std::has_single_bit(static_cast<uint64_t>(x.bottom)); }

Element fraction(const Size& top, int64_t bottom) {
  if (bottom <= 0 || bottom > kFinestFraction * kFinestFraction) return {};
  int64_t common = std::gcd(bottom, top.constant() % bottom);
  for (const Size::Term& term : top.terms()) common = std::gcd(common, term.coefficient % bottom);
  return {floor_divide(top, common), bottom / common};
}

Elements constant_elements(const Tensor& tensor) {
  Elements elements;
  if (!is_float(tensor.dtype)) {
    for (const int64_t number : tensor.integers()) elements.push_back({number});
    return elements;
  }
  for (const double number : tensor.floats()) {
    const double top = number * kFinestFraction;
    const bool is_simple = top == std::floor(top) && std::abs(number) <= 0x1p24;
    elements.push_back(is_simple ? fraction(static_cast<int64_t>(top), kFinestFraction) : Element());
  }
  return elements;
}

Element truncated(const Size& top, const Size& bottom) {
  if (bottom.highest() < 0) return truncated(-top, -bottom);
  if (bottom.lowest() < 0) return {};
  if (const std::optional<Size> quotient = exact_quotient(top, bottom)) return {quotient};
  if (bottom.lowest() == 0) return {};
  return {floor_divide(maximum(top, 0), bottom) - floor_divide(maximum(-top, 0), bottom)};
}

Element cast_element(const Element& x, DType from, DType to) {
  if (!x.top) return !is_float(from) && to != DType::kBool && holds_sizes(from) && holds_sizes(to) ? x : Element();
  if (to == DType::kBool) return {from == DType::kBool ? *x.top : 1 - equals(*x.top, 0)};
  if (holds_sizes(to)) return x.bottom == 1 ? x : truncated(*x.top, x.bottom);
  return (to == DType::kF32 || to == DType::kF64) && is_exact(x) ? x : Element();
}

Element unary_element(Fn fn, DType dtype, const Element& x) {
  if (!x.top) return {};
  if (fn == Fn::kFloor) return {floor_divide(*x.top, x.bottom)};
  if (fn == Fn::kCeil) return {ceil_divide(*x.top, x.bottom)};
  if (fn == Fn::kTrunc) return truncated(*x.top, x.bottom);
  if (fn == Fn::kNegate) return {-*x.top, x.bottom};
  if (fn == Fn::kAbs) return {maximum(*x.top, -*x.top), x.bottom};
  return fn == Fn::kNot && dtype == DType::kBool ? Element{1 - *x.top} : Element();
}

Element binary_element(Fn fn, DType dtype, const Element& x, const Element& y) {
  if (!is_float(dtype) && y.top == Size(fn == Fn::kAdd || fn == Fn::kSubtract ? 0 : 1)) {
    if (fn == Fn::kAdd || fn == Fn::kSubtract || fn == Fn::kMultiply || fn == Fn::kDivide) return x;
  }
  if (!is_exact(x) || !is_exact(y)) return {};
  const Size a = *x.top * y.bottom;
  const Size b = *y.top * x.bottom;
  const int64_t bottom = x.bottom * y.bottom;
  const bool is_bool = dtype == DType::kBool;
  switch (fn) {
    case Fn::kAdd:
      return fraction(a + b, bottom);
    case Fn::kSubtract:
      return fraction(a - b, bottom);
    case Fn::kMultiply:
      return fraction(*x.top * *y.top, bottom);
    case Fn::kDivide:
      if (!is_float(dtype)) return truncated(a, b);
      if (b.is_static()) return fraction(a, b.value());
      return {b.lowest() > 0 ? exact_quotient(a, b) : std::nullopt};
    case Fn::kRemainder:
      return b.lowest() > 0 ? fraction(modulo(a, b), bottom) : Element();
    case Fn::kFmod:
      return b.lowest() > 0 && a.lowest() >= 0 ? fraction(modulo(a, b), bottom) : Element();
    case Fn::kMinimum:
      return fraction(minimum(a, b), bottom);
    case Fn::kMaximum:
      return fraction(maximum(a, b), bottom);
    case Fn::kEqual:
      return {equals(a, b)};
    case Fn::kNotEqual:
      return {1 - equals(a, b)};
    case Fn::kLess:
      return {1 - at_most(b, a)};
    case Fn::kLessEqual:
      return {at_most(a, b)};
    case Fn::kAnd:
      return is_bool ? Element{a * b} : Element();
    case Fn::kOr:
      return is_bool ? Element{maximum(a, b)} : Element();
    default:
      return {};
  }
}

Element chosen_element(const Element& condition, const Element& x, const Element& y) {
  if (!condition.top) return {};
  if (condition.top->is_static()) return *condition.top != 0 ? x : y;
  if (!x.top || !y.top || x.bottom != y.bottom) return {};
  return {*y.top + *condition.top * (*x.top - *y.top), x.bottom};
}

Element pointwise_element(Value x, const Elements& operands) {
  const DType dtype = x->input(0)->dtype;
  if (x->is<graph::Cast>()) return cast_element(operands[0], dtype, x->dtype);
  if (x->is<graph::Where>()) return chosen_element(operands[0], operands[1], operands[2]);
  if (const auto* clamp = x->as<graph::Clamp>()) {
    const std::vector<double> numbers = {clamp->min, clamp->max};
    const Elements bounds = constant_elements(Tensor::from_floats(dtype, {2}, numbers));
    const Element low =
        clamp->min == -INFINITY ? operands[0] : binary_element(Fn::kMaximum, dtype, operands[0], bounds[0]);
    return clamp->max == INFINITY ? low : binary_element(Fn::kMinimum, dtype, low, bounds[1]);
  }
  if (!holds_sizes(dtype) && !is_float(dtype)) return {};
  const Fn fn = x->as<graph::Elementwise>()->fn;
  return operands.size() == 1 ? unary_element(fn, dtype, operands[0])
                              : binary_element(fn, dtype, operands[0], operands[1]);
}

// A size that overflows is simply not known: a slice's end is often the largest int64.
Element or_unknown(const auto& work) {
  const Result<Element> result = catching(work);
  return result.ok() ? *result : Element();
}

// The numbers from `first` on, in the shape of `x`.
Tensor numbered(Value x, int64_t first) {
  Dims numbers(element_count(x->shape).value());
  std::iota(numbers.begin(), numbers.end(), first);
  return Tensor::from_integers(DType::kI64, static_sizes(x->shape), numbers);
}

// For each element of `whole`, the element of `x` that broadcasts to it.
Dims broadcast_places(Value x, Value whole) {
  Tensor places = numbered(x, 0);
  places.strides.resize(whole->rank(), 0);
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (places.sizes[axis] == 1) places.strides[axis] = 0;
  }
  places.sizes = static_sizes(whole->shape);
  return places.integers();
}

}  // namespace

const Elements& Symbolic::elements(Value x, int depth) {
  if (const auto found = followed_.find(x); found != followed_.end()) return found->second;
  Elements all = depth < kMostFollowedDepth ? follow(x, depth + 1) : Elements();
  all.resize(element_count(x->shape).value());
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    if (!all[i].top && all[i].source == nullptr) all[i] = {.source = x, .index = i};
  }
  return followed_[x] = std::move(all);
}

Elements Symbolic::follow(Value x, int depth) {
  if (x->is_constant) return constant_elements(evaluate_constant(x));
  if (const auto* size = x->as<graph::SizeValue>()) return {{size->size}};
  if (!std::ranges::all_of(x->inputs, is_followed)) return {};
  if (x->is_view() || x->is<graph::Concat>() || x->is<graph::Pad>() || x->is<graph::Gather>() ||
      (x->is<graph::Scatter>() && x->as<graph::Scatter>()->mode == graph::ScatterMode::kReplace)) {
    return moved(x, depth);
  }
  return is_pointwise(x) || x->is<graph::Reduce>() ? computed(x, depth) : Elements();
}

// The reference moves the elements' numbers, which shows where each one goes.
Elements Symbolic::moved(Value x, int depth) {
  if (x->is<graph::Slice>() && !x->as<graph::Slice>()->start.is_static()) return {};
  if (x->is<graph::Pad>() && !is_static(x->as<graph::Pad>()->before)) return {};
  Elements all;
  std::vector<Tensor> operands;
  for (const Value operand : x->inputs) {
    if (operands.size() == 1 && (x->is<graph::Gather>() || x->is<graph::Scatter>())) {
      if (!operand->is_constant) return {};
      operands.push_back(evaluate_constant(operand));
      continue;
    }
    operands.push_back(numbered(operand, std::ssize(all)));
    std::ranges::copy(elements(operand, depth), std::back_inserter(all));
  }
  graph::Node node = *x;
  node.dtype = DType::kI64;
  Elements result;
  for (const int64_t place : compute(node, operands).integers()) result.push_back(all.at(place));
  return result;
}

Elements Symbolic::computed(Value x, int depth) {
  Elements result(element_count(x->shape).value());
  if (const auto* reduce = x->as<graph::Reduce>()) {
    static const std::map<ReduceOp, Fn> kSteps = {{ReduceOp::kSum, Fn::kAdd},
                                                  {ReduceOp::kProduct, Fn::kMultiply},
                                                  {ReduceOp::kMaximum, Fn::kMaximum},
                                                  {ReduceOp::kMinimum, Fn::kMinimum}};
    const Elements& terms = elements(x->input(0), depth);
    if (!kSteps.contains(reduce->op) || !holds_sizes(x->dtype) || result.size() != 1 || terms.empty()) return {};
    const auto step = [&](const Element& a, const Element& b) {
      return or_unknown([&] { return binary_element(kSteps.at(reduce->op), x->dtype, a, b); });
    };
    return {std::accumulate(terms.begin() + 1, terms.end(), terms[0], step)};
  }
  std::vector<Elements> operands(result.size());
  for (const Value operand : x->inputs) {
    const Elements& own = elements(operand, depth);
    const Dims places = broadcast_places(operand, x);
    for (size_t i = 0; i < result.size(); ++i) operands[i].push_back(own.at(places[i]));
  }
  for (size_t i = 0; i < result.size(); ++i) result[i] = or_unknown([&] { return pointwise_element(x, operands[i]); });
  return result;
}

std::optional<Shape> Symbolic::known(Value x) {
  if (is_float(x->dtype) || !is_followed(x)) return std::nullopt;
  Shape sizes;
  for (const Element& element : elements(x)) {
    if (!element.top) return std::nullopt;
    sizes.push_back(*element.top);
  }
  return sizes;
}

Shape Symbolic::sizes(Value x, const Size& most) {
  XG_REQUIRE(!is_float(x->dtype), "sizes must be integers, not ", name_of(x->dtype));
  if (!is_followed(x))
    refuse("it takes sizes from a list of shape ", text(x->shape), ", which is too long or not fixed");
  Shape sizes;
  for (const Element& element : elements(x)) {
    if (element.top) {
      sizes.push_back(*element.top);
    } else {
      const Value all = b_.reshape(element.source, {element_count(element.source->shape)});
      sizes.push_back(b_.measure(b_.cast(b_.select(all, 0, element.index), DType::kI64), most));
    }
  }
  return sizes;
}

Value Symbolic::simplest(Value x) {
  const std::optional<Shape> sizes = holds_sizes(x->dtype) && !x->is<graph::Constant>() ? known(x) : std::nullopt;
  if (!sizes) return x;
  if (is_static(*sizes))
    return b_.constant(Tensor::from_integers(x->dtype, static_sizes(x->shape), static_sizes(*sizes)));
  const Value plain = b_.cast(b_.reshape(vector_of(b_, *sizes), x->shape), x->dtype);
  followed_.try_emplace(plain, elements(x));
  return plain;
}

Value vector_of(const Builder& b, const Shape& sizes) {
  if (is_static(sizes)) return b.constant(Tensor::from_integers(DType::kI64, {std::ssize(sizes)}, static_sizes(sizes)));
  Values parts;
  for (const Size& size : sizes) parts.push_back(b.reshape(b.size_value(size), {1}));
  return b.concat(parts, 0);
}

}  // namespace xg::importers::onnx
