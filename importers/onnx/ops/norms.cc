#include "graph/compose/norms.h"

#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "graph/compose/windows.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

// Before opset 13, these work on all the axes from the given one on, as one.
template <Value (*work)(Call&, Value, int)>
Value over_axis(Call& c) {
  const Value x = c.at(0);
  if (c.opset() >= 13) return work(c, x, c["axis"].axis(x->rank(), -1));
  const int axis = c["axis"].axis(x->rank(), x->rank() > 1 ? 1 : 0);
  return c.reshape(work(c, merge_axes(c, x, axis, x->rank()), axis), x->shape);
}

template <NormalizeOp op>
Value softmax(Call& c, Value x, int axis) {
  return normalized(c, op, x, axis);
}

Value hardmax(Call& c, Value x, int axis) {
  const Value first = c.reduce(ReduceOp::kArgMax, x, {axis});
  return c.cast(c.binary(Fn::kEqual, first, c.iota(x->shape[axis], axis, x->rank())), x->dtype);
}

Value parameter(Call& c, size_t input) { return c.has(input) ? c.cast(c.at(input), c.at(0)->dtype) : nullptr; }

template <NormalizeOp op>
Data norm_of_last_axes(Call& c) {
  c.ignore({"stash_type"});  // It is always computed in float32 or wider.
  const Value x = c.at(0);
  const int axis = c["axis"].axis(x->rank(), -1);
  const double epsilon = c["epsilon"].real(1e-5);
  Data results = {c.like_inputs(normalized_from(c, op, x, axis, epsilon, parameter(c, 1), parameter(c, 2)))};
  if (op != NormalizeOp::kLayer) return results;
  for (const Value statistic : statistics(c, x, axis_range(axis, x->rank()), epsilon)) {
    results.push_back(typed(c.cast(statistic, DType::kF32)));
  }
  return results;
}

Value batch_norm(Call& c) {
  c.ignore({"momentum"});
  if (c["training_mode"].flag()) refuse("it is in training mode; export the model for inference");
  if (!c["spatial"].flag(true)) refuse("statistics for each position are not supported");
  const Value x = c.at(0);
  for (size_t input = 1; input <= 4; ++input) c.at(input, 1);
  const Value rows = x->rank() == 1 ? c.unsqueeze(x, 1) : x;
  return c.reshape(batch_normalized(c, rows, parameter(c, 3), parameter(c, 4), c["epsilon"].real(1e-5), parameter(c, 1),
                                    parameter(c, 2)),
                   x->shape);
}

Value norm_of_groups(Call& c, const Size& groups) {
  c.ignore({"stash_type"});
  const Value x = c.at(0);
  const Value rows = normalized(c, NormalizeOp::kLayer, rows_of_groups(c, x, groups), 2, c["epsilon"].real(1e-5));
  // Opset 18 has a weight for each group, and opset 21 one for each channel.
  const auto for_channels = [&](size_t input) {
    const Value vector = c.cast(c.at(input, 1), x->dtype);
    return repeated(c, vector, 0, floor_divide(x->shape[1], vector->shape[0]), true);
  };
  return channel_affine(c, c.reshape(rows, x->shape), for_channels(1), for_channels(2));
}

Value local_response_norm(Call& c) {
  const Value x = c.at(0);
  const int64_t size = c["size"].count();
  const Value squares = c.unary(Fn::kSquare, channels_last(c, x));
  const Value windows = unfold_windows(c, squares, {{size, 1, 1, (size - 1) / 2, size / 2}}, like(c, x, 0));
  const Value sums = channels_first(c, c.reduce(ReduceOp::kSum, windows, {x->rank()}, false));
  const Value level = plus(c, times(c, sums, c["alpha"].real(1e-4) / static_cast<double>(size)), c["bias"].real(1));
  return c.div(x, c.binary(Fn::kPow, level, c["beta"].real(0.75)));
}

Value unit_vectors(Call& c) {
  const Value x = c.at(0);
  const Value norms = vector_norm(c, x, static_cast<double>(c["p"].count(2)), {c["axis"].axis(x->rank(), -1)});
  return c.where(equals_number(c, norms, 0), like(c, x, 0), c.div(x, norms));
}

Value standardized(Call& c) {
  const Value x = c.at(0);
  Axes axes = wrap_axes(c["axes"].integers({0, 2, 3}), x->rank());
  if (axes.empty()) axes = axis_range(0, x->rank());
  const Value centred = c.sub(x, c.reduce(ReduceOp::kMean, x, axes));
  const Value deviation = c.unary(Fn::kSqrt, c.reduce(ReduceOp::kMean, c.unary(Fn::kSquare, centred), axes));
  return c.div(centred, plus(c, deviation, c["epsilon"].real(1e-9)));
}

constexpr Row kNormRows[] = {
    {"Softmax", over_axis<softmax<NormalizeOp::kSoftmax>>},
    {"LogSoftmax", over_axis<softmax<NormalizeOp::kLogSoftmax>>},
    {"Hardmax", over_axis<hardmax>},
    {"LayerNormalization", norm_of_last_axes<NormalizeOp::kLayer>},
    {"RMSNormalization SimplifiedLayerNormalization", norm_of_last_axes<NormalizeOp::kRms>},
    {"BatchNormalization", batch_norm},
    {"InstanceNormalization", [](Call& c) { return norm_of_groups(c, c.at(0)->shape[wrap_axis(1, c.at(0)->rank())]); }},
    {"GroupNormalization", [](Call& c) { return norm_of_groups(c, c["num_groups"].count()); }},
    {"LRN", local_response_norm},
    {"LpNormalization", unit_vectors},
    {"MeanVarianceNormalization", standardized},
};

}  // namespace

Family norm_family() { return {"Normalization and softmax", kNormRows}; }

}  // namespace xg::importers::onnx
