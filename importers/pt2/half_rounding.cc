#include "importers/pt2/half_rounding.h"

#include "graph/queries.h"

namespace xg::importers::pt2 {
namespace {

// A cache would cost its capacity in every call. The expression of a large constant says how the weight is stored.
bool is_left_unrounded(graph::Value x, DType half) {
  constexpr int64_t kSmallConstantBytes = 4096;
  bool is_scattered = false;
  for (; x->is_view() || x->is<graph::Gather>() || x->is<graph::Scatter>(); x = x->input(0)) {
    is_scattered = is_scattered || x->is<graph::Scatter>();
  }
  if (x->is_constant && !is_scattered && graph::example_bytes(x) > kSmallConstantBytes) return true;
  return x->is<graph::State>() || (!is_scattered && x->is<graph::Cast>() && x->input(0)->dtype == half);
}

}  // namespace

bool is_rounded_under(HalfRounding rounding, DType logical) {
  return rounding == HalfRounding::kBoth ? is_half(logical)
                                         : rounding == HalfRounding::kFloat16 && logical == DType::kF16;
}

graph::Value as_stored(const graph::Builder& b, graph::Value x, DType half) {
  if (const std::optional<double> number = graph::uniform_value(x)) {
    const double stored = graph::Tensor::from_floats(half, {}, {&*number, 1}).floats()[0];
    return stored == *number ? x : b.full(x->shape, stored);
  }
  return is_left_unrounded(x, half) ? x : b.cast(b.cast(x, half), DType::kF32);
}

}  // namespace xg::importers::pt2
