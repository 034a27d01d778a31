#include "graph/compose/activations.h"

#include "graph/compose/arithmetic.h"

namespace xg::graph::compose {

Value scaled_elu(const Builder& b, Value x, double alpha, double scale, double input_scale) {
  if (input_scale == 1) return times(b, b.binary(Fn::kElu, x, alpha), scale);
  const Value negative = times(b, b.unary(Fn::kExpm1, times(b, x, input_scale)), alpha);
  return times(b, b.where(b.binary(Fn::kLessEqual, x, 0.0), negative, x), scale);
}

Value softplus(const Builder& b, Value x, double beta, double threshold) {
  const Value steep = times(b, x, beta);
  const Value smooth = times(b, b.unary(Fn::kLog1p, b.unary(Fn::kExp, steep)), 1 / beta);
  return b.where(b.binary(Fn::kLessEqual, steep, threshold), smooth, x);
}

Value mish(const Builder& b, Value x) { return b.mul(x, b.unary(Fn::kTanh, softplus(b, x, 1, 20))); }

Value swish(const Builder& b, Value x, double steepness) {
  return b.mul(x, b.unary(Fn::kSigmoid, times(b, x, steepness)));
}

}  // namespace xg::graph::compose
