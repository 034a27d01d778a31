#include "graph/compose/activations.h"

#include "graph/compose/arithmetic.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

template <Fn fn>
Value plain(Call& c) {
  return c.unary(fn, c.self().floating());
}

Value gelu(Call& c) {
  const std::string_view form = c["approximate"].text("none");
  if (form != "none" && form != "tanh") refuse("the approximation \"", form, "\" is not supported");
  return c.unary(form == "tanh" ? Fn::kGeluTanh : Fn::kGelu, c.self().floating());
}

Value prelu(Call& c) {
  const Value x = c.self().floating();
  const Value slopes = c["weight"].as(x->dtype);
  const bool is_shared = element_count(slopes->shape) == Size(1);
  return c.binary(Fn::kPrelu, x, is_shared ? c.reshape(slopes, {}) : c.along_axis(slopes, 1, x->rank()));
}

Value rrelu(Call& c) {
  if (c["training"].flag()) refuse_training_mode();
  c.ignore({"noise"});
  return c.binary(Fn::kPrelu, c.self().floating(), (c["lower"].real(1.0 / 8) + c["upper"].real(1.0 / 3)) / 2);
}

Value threshold(Call& c) {
  const Value x = c.self().tensor();
  return c.where(c.binary(Fn::kLessEqual, x, c["threshold"].as(x->dtype)), c["value"].as(x->dtype), x);
}

Value hardshrink(Call& c) {
  const Value x = c.self().floating();
  const Value margin = c.rounded(c["lambd"].as(x->dtype, 0.5), c.self().logical_dtype());
  return c.where(c.binary(Fn::kLessEqual, c.unary(Fn::kAbs, x), margin), like(c, x, 0), x);
}

Value softshrink(Call& c) {
  const Value x = c.self().floating();
  const double margin = c["lambd"].real(0.5);
  return c.sub(x, c.clamp(x, -margin, margin));
}

Value glu(Call& c) {
  const Value x = c.self().floating();
  const int axis = c["dim"].axis(x->rank(), -1);
  const Size half = floor_divide(x->shape.at(axis), 2);
  return c.mul(c.slice(x, axis, 0, half), c.unary(Fn::kSigmoid, c.slice(x, axis, half, half)));
}

Alias dropout(Call& c) {
  const bool drops = c["p"].real() != 0;
  if (c["train"].flag(true) && drops) refuse_training_mode();
  return c.self().alias();
}

constexpr Row kActivationRows[] = {
    {"relu", [](Call& c) { return c.clamp(c.self().tensor(), 0, kInfinity); }},
    {"relu6", [](Call& c) { return c.clamp(c.self().tensor(), 0, 6); }},
    {"hardtanh", [](Call& c) { return c.clamp(c.self().tensor(), c["min_val"].real(-1), c["max_val"].real(1)); }},
    {"hardsigmoid", [](Call& c) { return c.binary(Fn::kDivide, c.clamp(plus(c, c.self().floating(), 3), 0, 6), 6.0); }},
    {"hardswish", plain<Fn::kHardswish>},
    {"silu", plain<Fn::kSilu>},
    {"gelu", gelu},
    {"mish", [](Call& c) { return mish(c, c.self().floating()); }},
    {"elu",
     [](Call& c) {
       return scaled_elu(c, c.self().floating(), c["alpha"].real(1), c["scale"].real(1), c["input_scale"].real(1));
     }},
    {"celu", [](Call& c) { return scaled_elu(c, c.self().floating(), c["alpha"].real(1), 1, 1 / c["alpha"].real(1)); }},
    {"selu", [](Call& c) { return scaled_elu(c, c.self().floating(), kSeluAlpha, kSeluScale, 1); }},
    {"leaky_relu", [](Call& c) { return c.binary(Fn::kPrelu, c.self().floating(), c["negative_slope"].real(0.01)); }},
    {"prelu", prelu},
    {"_prelu_kernel", [](Call& c) { return c.binary(Fn::kPrelu, c.self().floating(), c["weight"].floating()); }},
    {"rrelu rrelu_with_noise rrelu_with_noise_functional", rrelu},
    {"softplus", [](Call& c) { return softplus(c, c.self().floating(), c["beta"].real(1), c["threshold"].real(20)); }},
    {"log_sigmoid log_sigmoid_forward", [](Call& c) { return log_sigmoid(c, c.self().floating()); }},
    {"threshold", on_stored_values<threshold>},
    {"hardshrink", on_stored_values<hardshrink>},
    {"softshrink", softshrink},
    {"glu", glu},
    {"dropout feature_dropout alpha_dropout feature_alpha_dropout", dropout},
    {"native_dropout", [](Call& c) { return Values{dropout(c).read(), c.full(c.result_shape(), 1, DType::kBool)}; }},
};

}  // namespace

Family activation_family() { return {"Activations and dropout", kActivationRows}; }

}  // namespace xg::importers::pt2
