#include "graph/compose/random.h"

#include "graph/compose/norms.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

Type random_type(Call& c, Type fallback) {
  c.ignore({"seed"});  // The session has the seed. ONNX leaves the generator open, so no numbers are promised.
  return c["dtype"].type(fallback);
}

template <bool is_like, bool is_normal>
Datum random_numbers(Call& c) {
  const Type type = random_type(c, is_like ? c.datum(0).type : Type::kF32);
  const DType dtype = type_info(type).computed;
  XG_REQUIRE(is_float(dtype), "it can only give floats, not ", type_name(type));
  const Shape shape = is_like ? c.stored(0)->shape : graph::to_shape(c["shape"].integers());
  if (is_normal)
    return typed(plus(c, times(c, random_normal(c, shape, dtype), c["scale"].real(1)), c["mean"].real(0)), type);
  const double low = c["low"].real(0);
  return typed(plus(c, times(c, random_uniform(c, shape, dtype), c["high"].real(1) - low), low), type);
}

Datum bernoulli(Call& c) {
  const Value chance = c.at(0);
  XG_REQUIRE(is_float(chance->dtype), "its chances must be floats");
  const Type type = random_type(c, c.datum(0).type);
  return typed(
      c.cast(c.binary(Fn::kLess, random_uniform(c, chance->shape, chance->dtype), chance), type_info(type).computed),
      type);
}

Datum multinomial(Call& c) {
  const Type type = random_type(c, Type::kI32);
  const Value classes =
      random_classes(c, normalized(c, NormalizeOp::kSoftmax, c.at(0, 2), 1), c["sample_size"].count(1));
  return typed(c.cast(classes, type_info(type).computed), type);
}

constexpr Row kRandomRows[] = {
    {"RandomNormal", random_numbers<false, true>},
    {"RandomNormalLike", random_numbers<true, true>},
    {"RandomUniform", random_numbers<false, false>},
    {"RandomUniformLike", random_numbers<true, false>},
    {"Bernoulli", bernoulli},
    {"Multinomial", multinomial},
};

}  // namespace

Family random_family() { return {"Random numbers", kRandomRows}; }

}  // namespace xg::importers::onnx
