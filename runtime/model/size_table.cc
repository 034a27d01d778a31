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

// False if a size that is not late overflows or divides by zero. That size is then 0, so that a guard can still say
// what is wrong.
bool evaluate_all(const fb::Method& method, const LateSizes& late, std::span<const int64_t> symbols, Sizes& sizes) {
  bool defined = true;
  sizes.clear();
  for (const fb::SizeExpression* size : *method.sizes()) {
    const std::optional<int64_t> value = evaluate(*size, symbols, sizes);
    defined = defined && (value.has_value() || late.is_late(static_cast<uint32_t>(sizes.size())));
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

std::optional<std::vector<Sizes>> input_shapes_for(const fb::Method& method, const LateSizes& late,
                                                   std::span<const int64_t> symbols) {
  Sizes sizes;
  evaluate_all(method, late, symbols, sizes);  // A size that overflows is for SizeTable to report.
  for (const fb::Guard* guard : *method.guards()) {
    if (sizes[guard->size()] == 0 && !late.is_late(guard->size())) return std::nullopt;
  }
  std::vector<Sizes> shapes;
  for (const fb::Port* input : *method.inputs()) {
    Sizes& shape = shapes.emplace_back();
    for (const uint32_t size : *input->shape()) shape.push_back(sizes[size]);
  }
  return shapes;
}

Sizes example_sizes(const fb::Method& method) {
  Sizes sizes;
  evaluate_all(method, {}, example_symbols(method), sizes);
  return sizes;
}

Status check_example_sizes(const fb::Method& method, const LateSizes& late) {
  Sizes sizes;
  if (evaluate_all(method, late, example_symbols(method), sizes)) return {};
  return failure(Code::kInvalidModel, "a size overflows or divides by zero");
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

Status SizeTable::bind_symbols(std::span<const PortInfo> inputs, std::span<const Sizes> shapes,
                               std::span<const int64_t> given) {
  symbols_.clear();
  for (const fb::Symbol* symbol : *method_.symbols()) {
    if (symbol->source() != fb::SymbolSource::Input) {
      const bool is_given = symbol->source() == fb::SymbolSource::Caller;
      symbols_.push_back(is_given ? given.front() : symbol->example());
      given = given.subspan(is_given ? 1 : 0);
      continue;
    }
    const PortInfo& input = inputs[symbol->input()];
    const Sizes& shape = shapes[symbol->input()];
    const int64_t scaled = checked_add(shape[symbol->axis()], -symbol->offset()).value_or(INT64_MAX);
    const int64_t value = scaled / symbol->factor();
    if (scaled % symbol->factor() != 0 || value < symbol->min() || value > symbol->max()) {
      return bad_axis(input, shape, symbol->axis(), printable(input.axes[symbol->axis()].text), ", where ",
                      printable(symbol->name()->str()), " is a whole number ",
                      allowed_range(symbol->min(), symbol->max()));
    }
    symbols_.push_back(value);
  }
  return {};
}

Status SizeTable::bind(std::span<const PortInfo> inputs, std::span<const Sizes> shapes,
                       std::span<const int64_t> given) {
  XG_TRY(bind_symbols(inputs, shapes, given));
  const bool defined = evaluate_all(method_, late_, symbols_, sizes_);
  for (uint32_t i = 0; defined && i < inputs.size(); ++i) {
    for (uint32_t axis = 0; axis < shapes[i].size(); ++axis) {
      const int64_t wanted = sizes_[method_.inputs()->Get(i)->shape()->Get(axis)];
      if (shapes[i][axis] == wanted) continue;
      return bad_axis(inputs[i], shapes[i], axis, wanted, " (", printable(inputs[i].axes[axis].text),
                      ") for the inputs to agree: ", list_shapes(inputs, shapes));
    }
  }
  for (const fb::Guard* guard : *method_.guards()) {
    if (sizes_[guard->size()] != 0 || late_.is_late(guard->size())) continue;
    return failure(Code::kInvalidArgument, "the inputs ", list_shapes(inputs, shapes),
                   " break a condition of the export: ", printable(guard->text()->str()));
  }
  if (defined) return {};
  return failure(Code::kInvalidArgument, "with the inputs ", list_shapes(inputs, shapes),
                 ", a size overflows or divides by zero");
}

Status SizeTable::measure(uint32_t step, const int64_t* values, int64_t stride) {
  const auto& measured = *method_.steps()->Get(step)->work_as_Measure()->symbols();
  for (uint32_t i = 0; i < measured.size(); ++i) {
    const fb::Symbol& symbol = *method_.symbols()->Get(measured[i]);
    const int64_t value = symbols_[measured[i]] = values[i * stride];
    if (value >= symbol.min() && value <= symbol.max()) continue;
    return failure(Code::kInvalidArgument, "it gives the size ", value, ", which must be ",
                   allowed_range(symbol.min(), symbol.max()));
  }
  bool defined = true;
  for (const uint32_t size : late_.of_step(step).sizes) {
    const std::optional<int64_t> value = evaluate(*method_.sizes()->Get(size), symbols_, sizes_);
    defined = defined && value.has_value();
    sizes_[size] = value.value_or(0);
  }
  for (const uint32_t index : late_.of_step(step).guards) {
    const fb::Guard& guard = *method_.guards()->Get(index);
    if (sizes_[guard.size()] != 0) continue;
    return failure(Code::kInvalidArgument, "with ", printable(method_.symbols()->Get(measured[0])->name()->str()),
                   " = ", values[0], ", a condition is broken: ", printable(guard.text()->str()));
  }
  return defined ? Status()
                 : failure(Code::kInvalidArgument, "a size that follows from it overflows or divides by zero");
}

}  // namespace xg::runtime
