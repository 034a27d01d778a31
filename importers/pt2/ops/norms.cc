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

// A result, and then the statistics of `x` over its axes from `first` on, in the export's shapes, if either is used.
Values with_statistics(Call& c, Value result, Value x, int first, double eps) {
  Values results = {result};
  if (!c.is_used(1) && !c.is_used(2)) return results;
  for (const Value statistic : statistics(c, x, axis_range(first, x->rank()), eps))
    results.push_back(c.reshape(statistic, c.result_shape(results.size())));
  return results;
}

Values norm_of_last_axes(Call& c, NormalizeOp op, double default_eps) {
  c.ignore({"cudnn_enable"});
  const Value x = c.self().floats();
  const int first = x->rank() - static_cast<int>(c["normalized_shape"].items().size());
  const double eps = c["eps"].real(default_eps);
  const Value result =
      normalized_from(c, op, x, first, eps, c["weight"].optional_floats(), c["bias"].optional_floats());
  return op == NormalizeOp::kLayer ? with_statistics(c, result, x, first, eps) : Values{result};
}

Values rms_norm(Call& c) {
  return norm_of_last_axes(c, NormalizeOp::kRms, c.self().logical_dtype() == DType::kF64 ? DBL_EPSILON : FLT_EPSILON);
}

Value with_channel_affine(Call& c, Value x) {
  return channel_affine(c, x, c["weight"].optional_tensor(), c["bias"].optional_tensor());
}

Values norm_of_groups(Call& c, const Size& groups) {
  const Value x = c.self().floats();
  const Value rows = rows_of_groups(c, x, groups);
  const double eps = c["eps"].real(1e-5);
  const Value plain = c.reshape(normalized(c, NormalizeOp::kLayer, rows, 2, eps), x->shape);
  return with_statistics(c, with_channel_affine(c, plain), rows, 2, eps);
}

Values group_norm(Call& c) {
  c.ignore({"cudnn_enabled", "N", "C", "HxW"});
  return norm_of_groups(c, c.either("num_groups", "group").size());
}

Value norm_by_running_statistics(Call& c) {
  const Value x = c.self().floating();
  return batch_normalized(c, x, c["running_mean"].as(x->dtype), c["running_var"].as(x->dtype), c["eps"].real(),
                          c["weight"].optional_tensor(), c["bias"].optional_tensor());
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
