#include "graph/compose/norms.h"

#include <cfloat>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

using graph::NormalizeOp;

// Normalizes the rows of a tensor. Also gives those statistics, in the export's shapes, if either is used.
Values normalized_rows(Call& c, NormalizeOp op, Value rows, double eps, Value weight = nullptr, Value bias = nullptr) {
  const int axis = rows->rank() - 1;
  Values results = {normalized(c, op, rows, axis, eps, weight, bias)};
  if (op != NormalizeOp::kLayer || (!c.is_used(1) && !c.is_used(2))) return results;
  for (const Value statistic : statistics(c, rows, {axis}, eps))
    results.push_back(c.reshape(statistic, c.result_shape(results.size())));
  return results;
}

Values norm_of_last_axes(Call& c, NormalizeOp op, double default_eps) {
  c.ignore({"cudnn_enable"});
  const Value x = c.self().floats();
  const Value rows = merge_axes(c, x, x->rank() - static_cast<int>(c["normalized_shape"].items().size()), x->rank());
  const Shape row = {rows->shape.back()};
  const Value bias = c["bias"].given() ? c.reshape(c["bias"].floats(), row) : nullptr;
  Value weight = c["weight"].given() ? c.reshape(c["weight"].floats(), row) : nullptr;
  if (weight == nullptr && bias != nullptr) weight = c.full(row, 1, x->dtype);
  Values results = normalized_rows(c, op, rows, c["eps"].real(default_eps), weight, bias);
  results[0] = c.reshape(results[0], x->shape);
  return results;
}

Values rms_norm(Call& c) {
  return norm_of_last_axes(c, NormalizeOp::kRms, c.self().logical_dtype() == DType::kF64 ? DBL_EPSILON : FLT_EPSILON);
}

Value with_channel_affine(Call& c, Value x) {
  if (const Value weight = along_channels(c, c["weight"].optional_tensor(), x)) x = c.mul(x, weight);
  return plus_optional(c, x, along_channels(c, c["bias"].optional_tensor(), x));
}

Values norm_of_groups(Call& c, const Size& groups) {
  const Value x = c.self().floats();
  const Size length = floor_divide(x->shape.at(1), groups) * element_count(part_of(x->shape, 2, x->rank()));
  Values results =
      normalized_rows(c, NormalizeOp::kLayer, c.reshape(x, {x->shape[0], groups, length}), c["eps"].real(1e-5));
  results[0] = with_channel_affine(c, c.reshape(results[0], x->shape));
  return results;
}

Values group_norm(Call& c) {
  c.ignore({"cudnn_enabled", "N", "C", "HxW"});
  return norm_of_groups(c, c.either("num_groups", "group").size());
}

// One multiply and one add, by constants that a convolution before it can absorb.
Value norm_by_running_statistics(Call& c) {
  const Value x = c.self().floating();
  Value scale = reciprocal_deviation(c, c["running_var"].as(x->dtype), c["eps"].real());
  if (c["weight"].given()) scale = c.mul(scale, c["weight"].as(x->dtype));
  const Value shift = c.sub(c["bias"].as(x->dtype, 0), c.mul(c["running_mean"].as(x->dtype), scale));
  return c.add(c.mul(x, along_channels(c, scale, x)), along_channels(c, shift, x));
}

// Whether the input's own statistics are used. With running ones to update as well, that is training.
bool uses_own_statistics(Call& c, const Arg& flag) {
  c.ignore({"momentum", "cudnn_enabled"});
  if (flag.flag() && c["running_mean"].given()) refuse_training_mode();
  return flag.flag();
}

Values batch_norm(Call& c) {
  if (!uses_own_statistics(c, c["training"])) return {norm_by_running_statistics(c)};
  const Value x = c.self().floating();
  if (x->shape.at(0) == Size(1)) return norm_of_groups(c, x->shape.at(1));
  Axes axes = axis_range(0, x->rank());
  std::erase(axes, 1);
  const Values own = statistics(c, x, axes, c["eps"].real());
  return {with_channel_affine(c, c.mul(c.sub(x, own[0]), own[1])), c.squeeze(own[0], axes), c.squeeze(own[1], axes)};
}

Value instance_norm(Call& c) {
  if (!uses_own_statistics(c, c["use_input_stats"])) return norm_by_running_statistics(c);
  return norm_of_groups(c, c.self().alias().shape().at(1))[0];
}

Value weight_norm(Call& c) {
  const Value v = c["v"].floating();
  Axes axes = axis_range(0, v->rank());
  // Here -1 is no axis, but asks for the norm of the whole tensor.
  if (c["dim"].integer(0) != -1) std::erase(axes, c["dim"].axis(v->rank(), 0));
  return c.mul(v, c.div(c["g"].floating(), vector_norm(c, v, 2, axes)));
}

Value softmax_input(Call& c) {
  c.ignore({"half_to_float"});
  return c.cast(c.self().tensor_of_any_rank(), c.result_dtype());
}

template <NormalizeOp op>
Value softmax(Call& c) {
  const Value x = softmax_input(c);
  return normalized(c, op, x, c["dim"].axis(x->rank()));
}

constexpr Row kNormRows[] = {
    {"layer_norm native_layer_norm", [](Call& c) { return norm_of_last_axes(c, NormalizeOp::kLayer, 1e-5); }},
    {"rms_norm _fused_rms_norm", rms_norm},
    {"group_norm native_group_norm", group_norm},
    {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
     "_native_batch_norm_legit_functional _batch_norm_no_update",
     batch_norm},
    {"instance_norm", instance_norm},
    {"_weight_norm _weight_norm_interface", weight_norm},
    {"softmax _softmax special_softmax", softmax<NormalizeOp::kSoftmax>},
    {"log_softmax _log_softmax special_log_softmax", softmax<NormalizeOp::kLogSoftmax>},
    {"_safe_softmax",
     [](Call& c) { return safe_softmax(c, softmax_input(c), c["dim"].axis(c.self().alias().rank())); }},
};

}  // namespace

Family norm_family() { return {"Normalization and softmax", kNormRows}; }

}  // namespace xg::importers::pt2
