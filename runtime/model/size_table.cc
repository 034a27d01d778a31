#include "runtime/model/size_table.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "base/checked.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {
namespace {

using fb::SizeOp;

std::optional<int64_t> evaluate(const fb::SizeExpression& size, std::span<const int64_t> symbols,
                                const Sizes& earlier) {
  if (size.op() == SizeOp::Constant) return size.a();
  if (size.op() == SizeOp::Symbol) return symbols[size.a()];
  const int64_t a = earlier[size.a()];
  if (size.op() == SizeOp::Scale) {
    const double scaled = static_cast<double>(a) * std::bit_cast<double>(size.b());
    return std::fabs(scaled) < 0x1p63 ? std::optional(static_cast<int64_t>(scaled)) : std::nullopt;
  }
  const int64_t b = earlier[size.b()];
  switch (size.op()) {
    case SizeOp::Add:
      return checked_add(a, b);
    case SizeOp::Multiply:
      return checked_mul(a, b);
    case SizeOp::Minimum:
      return std::min(a, b);
    case SizeOp::Maximum:
      return std::max(a, b);
    default:
      if (b == 0 || (b == -1 && a == INT64_MIN)) return std::nullopt;
      return size.op() == SizeOp::FloorDivide ? floor_div(a, b) : floor_mod(a, b);
  }
}

// False if a size overflows or divides by zero. That size is then 0, so that a guard can still say what is wrong.
bool evaluate_all(const fb::Method& method, std::span<const int64_t> symbols, Sizes& sizes) {
  bool defined = true;
  sizes.clear();
  for (const fb::SizeExpression* size : *method.sizes()) {
    const std::optional<int64_t> value = evaluate(*size, symbols, sizes);
    defined = defined && value.has_value();
    sizes.push_back(value.value_or(0));
  }
  return defined;
}

std::string allowed_range(int64_t min, int64_t max) {
  if (min == max) return cat(min);
  return max == INT64_MAX ? cat("at least ", min) : cat("from ", min, " to ", max);
}

template <typename... Pieces>
Status bad_axis(const PortInfo& input, std::span<const int64_t> shape, size_t axis, const Pieces&... wanted) {
  return failure(Code::kInvalidArgument, "input \"", printable(input.name), "\" has shape ", shape, ", but axis ", axis,
                 " must be ", wanted...);
}

}  // namespace

std::string list_shapes(std::span<const PortInfo> inputs, std::span<const Sizes> shapes) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < inputs.size(); ++i) parts.push_back(cat(printable(inputs[i].name), " ", std::span(shapes[i])));
  return join(parts, ", ");
}

Sizes example_symbols(const fb::Method& method) {
  Sizes symbols;
  for (const fb::Symbol* symbol : *method.symbols()) symbols.push_back(symbol->example());
  return symbols;
}

std::optional<std::vector<Sizes>> input_shapes_for(const fb::Method& method, std::span<const int64_t> symbols) {
  Sizes sizes;
  evaluate_all(method, symbols, sizes);  // A size that overflows is for bind_sizes() to report.
  for (const fb::Guard* guard : *method.guards()) {
    if (sizes[guard->size()] == 0) return std::nullopt;
  }
  std::vector<Sizes> shapes;
  for (const fb::Port* input : *method.inputs()) {
    Sizes& shape = shapes.emplace_back();
    for (const uint32_t size : *input->shape()) shape.push_back(sizes[size]);
  }
  return shapes;
}

Result<Sizes> example_sizes(const fb::Method& method) {
  Sizes sizes;
  if (!evaluate_all(method, example_symbols(method), sizes))
    return failure(Code::kInvalidModel, "a size overflows or divides by zero");
  return sizes;
}

Status check_input_shape(const PortInfo& input, std::span<const int64_t> shape) {
  if (shape.size() != input.axes.size()) {
    std::vector<std::string> axes;
    for (const AxisInfo& axis : input.axes) axes.push_back(printable(axis.text));
    return failure(Code::kInvalidArgument, "input \"", printable(input.name), "\" has shape ", shape,
                   ", but must have ", axes.size(), " axes: [", join(axes, ", "), "]");
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    const AxisInfo& axis = input.axes[i];
    if (shape[i] < axis.min || shape[i] > axis.max) return bad_axis(input, shape, i, allowed_range(axis.min, axis.max));
  }
  return {};
}

Status bind_sizes(const fb::Method& method, std::span<const PortInfo> inputs, std::span<const Sizes> shapes,
                  Sizes& sizes) {
  Sizes symbols;
  for (const fb::Symbol* symbol : *method.symbols()) {
    const PortInfo& input = inputs[symbol->input()];
    const Sizes& shape = shapes[symbol->input()];
    const int64_t scaled = checked_add(shape[symbol->axis()], -symbol->offset()).value_or(INT64_MAX);
    const int64_t value = scaled / symbol->factor();
    if (scaled % symbol->factor() != 0 || value < symbol->min() || value > symbol->max()) {
      return bad_axis(input, shape, symbol->axis(), printable(input.axes[symbol->axis()].text), ", where ",
                      printable(symbol->name()->str()), " is a whole number ",
                      allowed_range(symbol->min(), symbol->max()));
    }
    symbols.push_back(value);
  }
  const bool defined = evaluate_all(method, symbols, sizes);
  for (uint32_t i = 0; defined && i < inputs.size(); ++i) {
    for (uint32_t axis = 0; axis < shapes[i].size(); ++axis) {
      const int64_t wanted = sizes[method.inputs()->Get(i)->shape()->Get(axis)];
      if (shapes[i][axis] == wanted) continue;
      return bad_axis(inputs[i], shapes[i], axis, wanted, " (", printable(inputs[i].axes[axis].text),
                      ") for the inputs to agree: ", list_shapes(inputs, shapes));
    }
  }
  for (const fb::Guard* guard : *method.guards()) {
    if (sizes[guard->size()] != 0) continue;
    return failure(Code::kInvalidArgument, "the inputs ", list_shapes(inputs, shapes),
                   " break a condition of the export: ", printable(guard->text()->str()));
  }
  if (defined) return {};
  return failure(Code::kInvalidArgument, "with the inputs ", list_shapes(inputs, shapes),
                 ", a size overflows or divides by zero");
}

}  // namespace xg::runtime
