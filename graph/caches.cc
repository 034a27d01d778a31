#include "graph/caches.h"

namespace xg::graph {

Value state_behind(Value value) {
  while (value->is_view() || value->is<Scatter>()) value = value->input(0);
  return value->is<State>() ? value : nullptr;
}

bool keeps_rows(Value node) {
  const int last = node->rank() - 1;
  if (last < 0 || node->input(0)->rank() == 0 || node->shape.back() != node->input(0)->shape.back()) return false;
  if (const auto* permute = node->as<Permute>()) return permute->order.back() == last;
  if (const auto* slice = node->as<Slice>()) return slice->axis != last;
  if (const auto* scatter = node->as<Scatter>()) return scatter->axis != last && node->input(1)->shape.back() == 1;
  return !node->is<Unfold>();
}

Value StoredRows::widened(const Builder& b) const {
  return scales == nullptr ? b.cast(data, DType::kF32) : b.mul(b.cast(data, DType::kF32), scales);
}

std::optional<StoredRows> StoredRows::viewed_like(const Builder& b, Value view) const {
  if (scales == nullptr) return StoredRows{b.make(view->op, {data})};
  if (!keeps_rows(view)) return std::nullopt;
  Shape shape = view->shape;
  shape.back() = 1;
  return StoredRows{b.make(view->op, {data}), view->is<Reshape>()     ? b.reshape(scales, shape)
                                              : view->is<Broadcast>() ? b.broadcast(scales, shape)
                                                                      : b.make(view->op, {scales})};
}

StoredRows stored_rows(Value value) {
  const auto widens_cache = [](Value x) {
    return x->is<Cast>() && x->dtype == DType::kF32 && state_behind(x->input(0));
  };
  if (widens_cache(value) && is_half(value->input(0)->dtype)) return {value->input(0)};
  for (size_t side = 0; side < 2 && value->is(Fn::kMultiply) && value->rank() > 0; ++side) {
    const Value wide = value->input(side);
    Shape rows = value->shape;
    rows.back() = 1;
    if (widens_cache(wide) && wide->input(0)->dtype == DType::kI8 && wide->shape == value->shape &&
        value->input(1 - side)->shape == rows) {
      return {wide->input(0), value->input(1 - side)};
    }
  }
  return {value};
}

}  // namespace xg::graph
