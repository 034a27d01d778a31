#include "importers/onnx/ops/activations.h"

#include <algorithm>
#include <cctype>

#include "graph/compose/activations.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

using B = const Builder&;

constexpr NamedActivation kNamedActivations[] = {
    {"Relu", 0, 0, 0, [](B b, Value x, double, double) { return b.clamp(x, 0, kInfinity); }},
    {"Tanh", 0, 0, 0, [](B b, Value x, double, double) { return b.unary(Fn::kTanh, x); }},
    {"Sigmoid", 0, 0, 0, [](B b, Value x, double, double) { return b.unary(Fn::kSigmoid, x); }},
    {"Softplus", 0, 0, 0,
     [](B b, Value x, double, double) { return softplus(b, x, 1, x->dtype == DType::kF64 ? 40 : 20); }},
    {"Softsign", 0, 0, 0, [](B b, Value x, double, double) { return b.div(x, plus(b, b.unary(Fn::kAbs, x), 1)); }},
    {"LeakyRelu", 1, 0.01, 0, [](B b, Value x, double alpha, double) { return b.binary(Fn::kPrelu, x, alpha); }},
    {"Elu", 1, 1, 0, [](B b, Value x, double alpha, double) { return b.binary(Fn::kElu, x, alpha); }},
    {"ThresholdedRelu", 1, 1, 0,
     [](B b, Value x, double alpha, double) {
       return b.where(b.binary(Fn::kLess, like(b, x, alpha), x), x, like(b, x, 0));
     }},
    {"HardSigmoid", 2, 0.2, 0.5,
     [](B b, Value x, double alpha, double beta) { return b.clamp(plus(b, times(b, x, alpha), beta), 0, 1); }},
    {"Affine", 2, 1, 0, [](B b, Value x, double alpha, double beta) { return plus(b, times(b, x, alpha), beta); }},
    {"ScaledTanh", 2, 1, 1,
     [](B b, Value x, double alpha, double beta) { return times(b, b.unary(Fn::kTanh, times(b, x, beta)), alpha); }},
    {"Clip", 2, -kInfinity, kInfinity, [](B b, Value x, double low, double high) { return b.clamp(x, low, high); }},
};

Value activated(Call& c, std::string_view name) {
  NamedActivation activation = named_activation(name);
  if (activation.parameters > 0) activation.alpha = c["alpha"].real(activation.alpha);
  if (activation.parameters > 1) activation.beta = c["beta"].real(activation.beta);
  return activation(c, c.at(0));
}

Value gelu(Call& c) {
  return c.unary(c["approximate"].choice({"none", "tanh"}) == "tanh" ? Fn::kGeluTanh : Fn::kGelu, c.at(0));
}

Value alpha_swish(Call& c) { return swish(c, c.at(0), c["alpha"].real(1)); }

Value prelu(Call& c) {
  const Value x = c.at(0);
  if (is_float(x->dtype)) return c.binary(Fn::kPrelu, x, c.at(1));
  return c.where(c.binary(Fn::kLess, x, 0.0), c.mul(x, c.at(1)), x);
}

Value shrink(Call& c) {
  const Value x = c.cast(c.at(0), is_float(c.at(0)->dtype) ? c.at(0)->dtype : DType::kF64);
  const Value is_large = c.binary(Fn::kLess, like(c, x, c["lambd"].real(0.5)), c.unary(Fn::kAbs, x));
  const Value shrunk = c.sub(x, times(c, c.unary(Fn::kSign, x), c["bias"].real(0)));
  return c.cast(c.where(is_large, shrunk, like(c, x, 0)), c.at(0)->dtype);
}

Values dropout(Call& c) {
  c.ignore({"seed", "ratio"});
  c.ignore_input(1);
  if (c.has(2)) {
    const Value drops = c.has(1) ? c.binary(Fn::kAnd, c.at(2), c.cast(c.at(1), DType::kBool)) : c.at(2);
    if (c.fixed(drops) == Dims{1}) refuse("it is in training mode; export the model for inference");
    c.require_true(c.unary(Fn::kNot, drops), "dropout in training mode is not supported");
  }
  return {c.at(0), c.full(c.at(0)->shape, 1, c.opset() < 10 ? c.at(0)->dtype : DType::kBool)};
}

constexpr Row kActivationRows[] = {
    {"Relu", [](Call& c) { return activated(c, "Relu"); }},
    {"Sigmoid", [](Call& c) { return activated(c, "Sigmoid"); }},
    {"Softplus", [](Call& c) { return activated(c, "Softplus"); }},
    {"Softsign", [](Call& c) { return activated(c, "Softsign"); }},
    {"LeakyRelu", [](Call& c) { return activated(c, "LeakyRelu"); }},
    {"Elu", [](Call& c) { return activated(c, "Elu"); }},
    {"ThresholdedRelu", [](Call& c) { return activated(c, "ThresholdedRelu"); }},
    {"HardSigmoid", [](Call& c) { return activated(c, "HardSigmoid"); }},
    {"HardSwish", [](Call& c) { return c.unary(Fn::kHardswish, c.at(0)); }},
    {"Celu", [](Call& c) { return scaled_elu(c, c.at(0), c["alpha"].real(1), 1, 1 / c["alpha"].real(1)); }},
    {"Selu",
     [](Call& c) { return scaled_elu(c, c.at(0), c["alpha"].real(kSeluAlpha), c["gamma"].real(kSeluScale), 1); }},
    {"Mish", [](Call& c) { return mish(c, c.at(0)); }},
    {"Gelu", gelu},
    {"Swish", alpha_swish},
    {"GeGLU", [](Call& c) { return c.mul(gelu(c), c.at(1)); }},
    {"SwiGLU", [](Call& c) { return c.mul(alpha_swish(c), c.at(1)); }},
    {"PRelu", prelu},
    {"Shrink", shrink},
    {"Dropout", dropout},
};

}  // namespace

NamedActivation named_activation(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const NamedActivation& known : kNamedActivations) {
    if (std::ranges::equal(known.name, name, {}, lower, lower)) return known;
  }
  refuse("the activation \"", name, "\" is not supported");
}

Family activation_family() { return {"Activations and dropout", kActivationRows}; }

}  // namespace xg::importers::onnx
