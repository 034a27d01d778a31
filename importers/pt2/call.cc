#include "importers/pt2/call.h"

#include <algorithm>
#include <array>

#include "importers/pt2/ops/complex.h"

namespace xg::importers::pt2 {
namespace {

// Where and how a tensor is stored changes none of its values.
constexpr std::string_view kPlacementArguments[] = {"device", "layout", "pin_memory", "memory_format", "non_blocking"};

const Datum& none() {
  static const Datum kNone;
  return kNone;
}

bool holds_complex(const Datum& datum) {
  return datum.kind == Datum::Kind::kComplex || std::ranges::any_of(datum.items, holds_complex);
}

int category(DType dtype) {
  if (dtype == DType::kBool) return 0;
  return is_float(dtype) ? 2 : 1;
}

DType promote(DType a, DType b) {
  if (category(a) != category(b)) return category(a) > category(b) ? a : b;
  if (a != b && size_of(a) == 1 && size_of(b) == 1) return DType::kI16;
  if (a != b && is_half(a) && is_half(b)) return DType::kF32;
  return size_of(a) > size_of(b) ? a : b;
}

}  // namespace

Call::Call(Context& context, const ExportedGraph& scope, const ExportedNode& node, std::vector<Datum> arguments)
    : Builder(context.graph),
      context_(context),
      scope_(scope),
      node_(node),
      arguments_(std::move(arguments)),
      read_(arguments_.size()) {}

bool Call::involves_complex() const {
  const auto is_complex = [&](const Argument& output) {
    return output.kind == Argument::Kind::kTensor && scope_.meta(output.text).is_complex;
  };
  return std::ranges::any_of(arguments_, holds_complex) || std::ranges::any_of(node_.outputs, is_complex);
}

Arg Call::at(size_t position) {
  XG_REQUIRE(position < arguments_.size(), "it lacks argument ", position);
  read_[position] = true;
  return {*this, node_.inputs[position].name, arguments_[position]};
}

Arg Call::operator[](std::string_view name) {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (node_.inputs[i].name == name) return at(i);
  }
  return {*this, name, none()};
}

Arg Call::either(std::string_view name, std::string_view other_name) {
  const Arg first = (*this)[name];
  return first.given() ? first : (*this)[other_name];
}

void Call::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) (*this)[name];
}

void Call::require_all_read() const {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const std::string& name = node_.inputs[i].name;
    if (read_[i] || arguments_[i].kind == Datum::Kind::kNone) continue;
    if (std::ranges::find(kPlacementArguments, name) == std::end(kPlacementArguments)) {
      refuse("its argument `", name, "` is not supported");
    }
  }
}

bool Call::is_used(size_t result) const {
  return result < result_count() && node_.outputs[result].is_named() &&
         scope_.used.contains(node_.outputs[result].text);
}

const TensorMeta& Call::result_meta(size_t result) const {
  XG_REQUIRE(result < result_count(), "it lacks result ", result);
  return scope_.meta(node_.outputs[result].text);
}

DType Call::result_dtype() {
  ignore({"dtype"});
  return compute_dtype(result_meta().dtype());
}

Shape Call::agreed_shape(size_t result, const Shape& shape) const {
  const std::vector<SavedSize>& saved = result_meta(result).sizes;
  for (size_t axis = 0; axis < std::min(saved.size(), shape.size()); ++axis) symbols().define(saved[axis], shape[axis]);
  Shape expected = result_shape(result);
  if (expected == shape || (lifted_ && expected.empty() && shape == Shape{1})) return expected;
  const auto fit = [](const Size& a, const Size& b) {
    return a.is_from_data() || b.is_from_data() || a.example() == b.example();
  };
  if (!std::ranges::equal(shape, expected, fit)) {
    refuse("its result would have shape ", text(shape), ", but the export says ", text(expected));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    expected[axis] = graph().unify(shape[axis], expected[axis], cat("the sizes of ", node_.origin.node));
  }
  return expected;
}

Datum Call::checked_result(size_t result, Value value) {
  const TensorMeta& meta = result_meta(result);
  if (narrowed_ && value->dtype == DType::kF32 && meta.dtype() == DType::kF64) value = cast(value, DType::kF64);
  value = rounded(value, meta.dtype());
  const Shape shape = agreed_shape(result, value->shape);
  return checked_result(result,
                        context_.aliases.new_tensor(shape == value->shape ? value : reshape(value, shape), &meta));
}

Datum Call::checked_result(size_t result, Alias alias) {
  const TensorMeta& meta = result_meta(result);
  if (const DType dtype = alias.read()->dtype; dtype != compute_dtype(meta.dtype())) {
    refuse("its result would be ", name_of(dtype), ", but the export says ", name_of(meta.dtype()));
  }
  Shape shape = agreed_shape(result, alias.shape());
  if (shape != alias.shape()) alias = alias.view(graph::Reshape{std::move(shape)});
  return {.kind = Datum::Kind::kTensor, .alias = alias, .meta = &meta};
}

Datum Call::checked_result(size_t result, const Complex& value) {
  const Value imaginary = value.imaginary != nullptr ? value.imaginary : full(value.real->shape, 0, value.real->dtype);
  return {.kind = Datum::Kind::kComplex,
          .items = {checked_result(result, value.real), checked_result(result, imaginary)}};
}

Value Call::rounded(Value x, DType logical) const {
  return is_rounded_under(rounding_, logical) && x->dtype == DType::kF32 ? as_stored(*this, x, logical) : x;
}

Value Call::as_index(Value index) const {
  if (is_float(index->dtype) || index->dtype == DType::kBool) refuse("an index is ", name_of(index->dtype));
  return index->dtype == DType::kI32 ? index : cast(index, DType::kI64);
}

Datum number_datum(const Builder& b, Value value) {
  if (value->dtype == DType::kBool) return {.kind = Datum::Kind::kBool, .computed = value};
  if (is_float(value->dtype)) return {.kind = Datum::Kind::kFloat, .computed = b.cast(value, DType::kF64)};
  return {.kind = Datum::Kind::kInteger, .computed = b.cast(value, DType::kI64)};
}

DType promoted_logical_dtype(const std::vector<Arg>& operands) {
  // Tensors with axes outrank those without, which outrank numbers. A lower tier counts only if its category is higher.
  std::array<std::optional<DType>, 3> tiers;
  for (const Arg& operand : operands) {
    if (!operand.given()) continue;
    const DType dtype = operand.logical_dtype();
    std::optional<DType>& tier = tiers[operand.datum().is_number() ? 2 : (operand.alias().rank() == 0 ? 1 : 0)];
    tier = promote(tier.value_or(dtype), dtype);
  }
  std::optional<DType> result;
  for (const std::optional<DType>& tier : tiers) {
    if (tier && (!result || category(*tier) > category(*result))) result = tier;
  }
  XG_REQUIRE(result, "it has no operands");
  return *result;
}

int wrap_axis(int64_t axis, int rank) {
  const int count = std::max(rank, 1);
  XG_REQUIRE(axis >= -count && axis < count, "axis ", axis, " is outside a tensor of rank ", rank);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

}  // namespace xg::importers::pt2
