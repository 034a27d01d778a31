#include "importers/onnx/call.h"

#include <algorithm>

namespace xg::importers::onnx {

const Attribute& Setting::required() const {
  if (attribute_ == nullptr) fail(Code::kInvalidModel, "it lacks the attribute ", name_);
  return *attribute_;
}

int64_t Setting::count() const {
  const int64_t number = integer();
  XG_REQUIRE(number > 0 && number <= INT32_MAX, "its attribute ", name_, " is ", number, ", which is out of range");
  return number;
}

int Setting::axis(int rank, int64_t fallback) const { return wrap_axis(integer(fallback), rank); }

Type Setting::type(Type fallback) const {
  const auto type = static_cast<Type>(integer(0));
  return type == Type::kUndefined ? fallback : type;
}

std::string_view Setting::choice(std::initializer_list<std::string_view> choices) const {
  if (!given()) return *choices.begin();
  const std::string_view text = one(attribute_->texts, "a string");
  if (std::ranges::count(choices, text) == 0)
    refuse("its attribute ", name_, " is \"", text, "\", which is not supported");
  return text;
}

const StoredGraph& Setting::graph() const {
  XG_REQUIRE(required().graph != nullptr, "its attribute ", name_, " is not a graph");
  return *attribute_->graph;
}

const Datum& Call::datum(size_t input) {
  XG_REQUIRE(has(input), "it lacks input ", input);
  read_inputs_.insert(input);
  return parts_.inputs[input];
}

Value Call::stored(size_t input) {
  XG_REQUIRE(datum(input).kind == Datum::Kind::kTensor, "its input ", input, " is a sequence, not a tensor");
  return datum(input).value;
}

Value Call::at(size_t input) {
  const Value value = stored(input);
  if (const Type type = datum(input).type; type_info(type).is_narrow()) {
    refuse(type_name(type), " can only be moved, cast, quantized and dequantized");
  }
  return value;
}

Value Call::at(size_t input, int rank) {
  const Value value = at(input);
  XG_REQUIRE(value->rank() == rank, "its input ", input, " has shape ", text(value->shape), ", but needs ", rank,
             " axes");
  return value;
}

Values Call::all() {
  Values values = {at(0)};
  while (values.size() < input_count()) values.push_back(at(values.size()));
  return values;
}

Setting Call::operator[](std::string_view name) {
  const auto found = parts_.attributes.find(name);
  if (found == parts_.attributes.end()) return {name, nullptr};
  read_.insert(found->first);
  return {found->first, found->second};
}

Value Call::listed(std::string_view name, size_t input) {
  if (const Setting setting = (*this)[name]; setting.given())
    return vector_of(*this, graph::to_shape(setting.integers()));
  if (!has(input)) return nullptr;
  XG_REQUIRE(!is_float(at(input)->dtype), "its ", name, " must be integers");
  return cast(reshape(at(input), {element_count(at(input)->shape)}), DType::kI64);
}

std::optional<Dims> Call::fixed(Value x) const {
  const std::optional<Shape> known = context_.symbolic.known(x);
  return known && is_static(*known) ? std::optional(static_sizes(*known)) : std::nullopt;
}

void Call::require_true(Value condition, const std::string& message) const {
  const std::optional<Shape> known = context_.symbolic.known(condition);
  if (known) return graph().require(element_count(*known), message);
  check(condition, message);
}

Datum Call::like_inputs(Value result) const {
  if (result == nullptr) return {};
  for (const Datum& input : parts_.inputs) {
    if (input.kind != Datum::Kind::kTensor || input.value->dtype != result->dtype) continue;
    // Only an operator that moves its first input keeps a narrow type.
    if (&input == parts_.inputs.data() || !type_info(input.type).is_narrow()) return typed(result, input.type);
  }
  return typed(result);
}

void Call::finish() const {
  for (const auto& [name, attribute] : parts_.attributes) {
    // A leading underscore marks what a tool notes for itself.
    if (!read_.contains(name) && !name.starts_with('_')) refuse("its attribute ", name, " is not supported");
  }
  for (size_t input = 0; input < input_count(); ++input) {
    if (has(input) && !read_inputs_.contains(input)) refuse("its input ", input, " is not supported");
  }
}

int wrap_axis(int64_t axis, int rank) {
  XG_REQUIRE(axis >= -rank && axis < rank, "axis ", axis, " is not among ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes wrap_axes(const Dims& axes, int rank) {
  Axes wrapped;
  for (const int64_t axis : axes) {
    XG_REQUIRE(std::ranges::count(wrapped, wrap_axis(axis, rank)) == 0, "axis ", axis, " is given twice");
    wrapped.push_back(wrap_axis(axis, rank));
  }
  return wrapped;
}

}  // namespace xg::importers::onnx
