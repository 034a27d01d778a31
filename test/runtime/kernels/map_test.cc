#include <bit>
#include <cmath>
#include <limits>

#include "schema/program/map_ops.h"
#include "test/runtime/kernels/harness.h"

namespace xg::runtime::testing {
namespace {

using fb::MapOp;
using Instructions = std::vector<fb::MapInstruction>;

fb::MapInstruction op(MapOp kind, DType dtype, uint32_t a = 0, uint32_t b = 0, uint32_t c = 0) {
  return {kind, static_cast<fb::DType>(dtype), a, b, c, 0};
}

fb::MapInstruction constant(DType dtype, double value) {
  return {MapOp::Constant,
          static_cast<fb::DType>(dtype),
          0,
          0,
          0,
          is_float(dtype) ? std::bit_cast<int64_t>(value) : static_cast<int64_t>(value)};
}

Status map(Instructions code, const std::vector<Tensor>& inputs, const Tensor& output) {
  fb::MapT work;
  work.code = std::move(code);
  return run(work, inputs, {output});
}

// The values as a dtype holds them.
std::vector<double> stored(DType dtype, const std::vector<double>& values) {
  return Tensor(dtype, {std::ssize(values)}, values).values();
}

std::vector<double> extreme_values() {
  std::vector<double> values{kNan};
  for (const double size : {0.0,  1e-44, 1e-39, 1e-20, 1e-6, 0.5,       1.0, 1.5,  2.5,  3.0, 87.5,
                            88.7, 89.0,  100.0, 104.0, 4e4,  8388609.0, 3e9, 5e29, 3e38, kInf}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

XG_ON_EVERY_TARGET(Map);

TEST_P(Map, FloatFunctionsFollowTheCLibrary) {
  struct Case {
    MapOp op;
    double (*expected)(double);
    double absolute = 2e-45;
  };
  const std::vector<Case> cases{
      {MapOp::Abs, std::abs},
      {MapOp::Negate, [](double x) { return -x; }},
      {MapOp::Sign, [](double x) { return x > 0   ? 1.0
                                          : x < 0 ? -1.0
                                                  : 0.0; }},
      {MapOp::Square, [](double x) { return x * x; }},
      {MapOp::Floor, std::floor},
      {MapOp::Ceil, std::ceil},
      {MapOp::Round, std::nearbyint},
      {MapOp::Trunc, std::trunc},
      {MapOp::Sqrt, std::sqrt},
      {MapOp::Rsqrt, [](double x) { return 1 / std::sqrt(x); }},
      {MapOp::Reciprocal, [](double x) { return 1 / x; }},
      {MapOp::Exp, std::exp},
      {MapOp::Expm1, std::expm1},
      {MapOp::Log, std::log},
      {MapOp::Log1p, std::log1p},
      {MapOp::Sin, std::sin},
      {MapOp::Cos, std::cos},
      {MapOp::Tan, std::tan},
      {MapOp::Asin, std::asin},
      {MapOp::Acos, std::acos},
      {MapOp::Atan, std::atan},
      {MapOp::Sinh, std::sinh},
      {MapOp::Cosh, std::cosh},
      {MapOp::Tanh, std::tanh},
      {MapOp::Asinh, std::asinh},
      {MapOp::Acosh, std::acosh},
      {MapOp::Atanh, std::atanh},
      {MapOp::Erf, std::erf},
      {MapOp::Erfc, std::erfc},
      {MapOp::Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 2e-38},
      {MapOp::Silu, [](double x) { return x / (1 + std::exp(-x)); }, 2e-36},
      {MapOp::Gelu, [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2)); }, 4e-7},
      {MapOp::GeluTanh,
       [](double x) { return x / 2 * (1 + std::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))); }, 1e-7},
  };
  std::vector<double> values = extreme_values();
  for (int i = 0; i < 3000; ++i) values.push_back(random_real(-1, 1) * (i < 1000 ? 1 : i < 2000 ? 8 : 2000));
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    const Tensor input(dtype, {std::ssize(values)}, values);
    const Tensor output(dtype, {input.count()});
    for (const Case& test : cases) {
      std::vector<double> expected = input.values();
      for (double& value : expected) value = test.expected(value);
      ASSERT_TRUE(succeeds(map({op(MapOp::Load, dtype), op(test.op, dtype)}, {input}, output)));
      EXPECT_TRUE(matches(output, stored(dtype, expected), dtype == DType::kF32 ? 6e-7 : 1e-12, test.absolute))
          << fb::EnumNameMapOp(test.op);
    }
  }
}

// Every pair of the values, under each operation.
struct BinaryCase {
  MapOp op;
  double (*expected)(double, double);
};

void check_pairs(DType dtype, const std::vector<double>& values, std::vector<BinaryCase> cases) {
  cases.insert(cases.end(), {{MapOp::Add, [](double a, double b) { return a + b; }},
                             {MapOp::Subtract, [](double a, double b) { return a - b; }},
                             {MapOp::Multiply, [](double a, double b) { return a * b; }},
                             {MapOp::Minimum, [](double a, double b) { return a < b || std::isnan(a) ? a : b; }},
                             {MapOp::Maximum, [](double a, double b) { return a > b || std::isnan(a) ? a : b; }},
                             {MapOp::Equal, [](double a, double b) -> double { return a == b; }},
                             {MapOp::NotEqual, [](double a, double b) -> double { return a != b; }},
                             {MapOp::Less, [](double a, double b) -> double { return a < b; }},
                             {MapOp::LessEqual, [](double a, double b) -> double { return a <= b; }}});
  const int64_t count = std::ssize(values);
  const Tensor line(dtype, {count}, values);
  const Tensor a = line.restrided({count, count}, {1, 0});
  const Tensor b = line.restrided({count, count}, {0, 1});
  for (const BinaryCase& test : cases) {
    const DType result = schema::about(test.op).gives_bool ? DType::kBool : dtype;
    std::vector<double> expected(a.count());
    for (int64_t i = 0; i < a.count(); ++i) expected[i] = test.expected(a[i], b[i]);
    // The cast shows whether narrow results wrap before they are used again.
    const Tensor output(DType::kF64, {count, count});
    ASSERT_TRUE(succeeds(map({op(MapOp::Load, dtype, 0), op(MapOp::Load, dtype, 1), op(test.op, result, 0, 1),
                              op(MapOp::Cast, DType::kF64, 2)},
                             {a, b}, output)));
    EXPECT_TRUE(matches(output, stored(result, expected), is_float(dtype) ? 2e-7 : 0, 2e-45))
        << fb::EnumNameMapOp(test.op) << " of " << name_of(dtype);
  }
}

TEST_P(Map, FloatArithmeticAtExtremes) {
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    check_pairs(dtype, extreme_values(),
                {{MapOp::Divide, [](double a, double b) { return a / b; }},
                 {MapOp::Fmod, std::fmod},
                 {MapOp::Pow, std::pow},
                 {MapOp::Atan2, std::atan2}});
    check_pairs(dtype, {-7.5, -2, -0.25, 0.5, 2, 3, 9},
                {{MapOp::FloorDivide, [](double a, double b) { return std::floor(a / b); }},
                 {MapOp::Remainder, [](double a, double b) { return a - b * std::floor(a / b); }}});
  }
}

TEST_P(Map, IntegerArithmeticWraps) {
  static constexpr auto kInt = [](double x) { return static_cast<int64_t>(x); };
  for (const DType dtype : {DType::kI8, DType::kU8, DType::kI16, DType::kI32, DType::kI64}) {
    check_pairs(
        dtype, {-70000, -128, -7, -1, 0, 1, 2, 5, 127, 200, 32767, 1000003},
        {{MapOp::Divide, [](double a, double b) { return b == 0 ? 0 : std::trunc(a / b); }},
         {MapOp::FloorDivide, [](double a, double b) { return b == 0 ? 0 : std::floor(a / b); }},
         {MapOp::Remainder, [](double a, double b) { return b == 0 ? 0 : a - b * std::floor(a / b); }},
         {MapOp::Fmod, [](double a, double b) { return b == 0 ? 0 : std::fmod(a, b); }},
         {MapOp::And, [](double a, double b) { return static_cast<double>(kInt(a) & kInt(b)); }},
         {MapOp::Or, [](double a, double b) { return static_cast<double>(kInt(a) | kInt(b)); }},
         {MapOp::Xor, [](double a, double b) { return static_cast<double>(kInt(a) ^ kInt(b)); }},
         {MapOp::ShiftLeft, [](double a, double b) { return b < 0 || b > 63 ? 0 : a * std::exp2(b); }},
         {MapOp::ShiftRight, [](double a, double b) { return std::floor(a / std::exp2(b < 0 || b > 63 ? 63 : b)); }}});
  }
  check_pairs(DType::kI32, {-3, -1, 0, 1, 2, 9},
              {{MapOp::Pow, [](double a, double b) { return a == 0 && b < 0 ? 0 : std::pow(a, b); }}});
}

TEST_P(Map, LowestIntegerDividesByMinusOne) {
  const Tensor output(DType::kI64, {1});
  for (const MapOp division : {MapOp::Divide, MapOp::FloorDivide, MapOp::Remainder, MapOp::Fmod}) {
    ASSERT_TRUE(succeeds(
        map({constant(DType::kI64, -0x1p63), constant(DType::kI64, -1), op(division, DType::kI64, 0, 1)}, {}, output)));
    EXPECT_EQ(output[0], division <= MapOp::FloorDivide ? -0x1p63 : 0);
  }
}

TEST_P(Map, CastsBetweenAllDtypes) {
  for (size_t from = 0; from < kDTypes.size(); ++from) {
    for (size_t to = 0; to < kDTypes.size(); ++to) {
      const auto source = static_cast<DType>(from);
      const auto target = static_cast<DType>(to);
      std::vector<double> values{
          0, 0.4, -0.9, 1, 255.7, 256, -129.5, 2049, 2051, 40000, source == DType::kF16 ? 3 : 5e9};
      if (is_float(source) && (is_float(target) || target == DType::kBool)) values = extreme_values();
      const Tensor input(source, {std::ssize(values)}, values);
      const Tensor output(target, {input.count()});
      ASSERT_TRUE(succeeds(map({op(MapOp::Load, source), op(MapOp::Cast, target)}, {input}, output)));
      EXPECT_TRUE(matches(output, stored(target, input.values()))) << "from " << name_of(source);
    }
  }
}

TEST_P(Map, AnyShapeAndStrides) {
  constexpr DType kF32 = DType::kF32;
  const std::vector<Shape> shapes{{1}, {1031}, {3, 700}, {700, 3}, {5, 7, 16, 2}, {9, 1, 33, 17}, {40, 512}, {4, 0, 3}};
  for (int round = 0; round < 80; ++round) {
    const Shape& shape = shapes[round % shapes.size()];
    const Tensor x = Tensor::random(kF32, shape, -9, 9, random_input_layout());
    const Tensor y = Tensor::random(DType::kI8, shape, -9, 9, random_input_layout());
    const Tensor choice = Tensor::random(DType::kBool, shape, 0, 1, random_input_layout());
    const DType result = round % 3 == 0 ? DType::kI16 : kF32;
    const Tensor output(result, shape, random_output_layout());
    const auto last = static_cast<uint32_t>(shape.size() - 1);
    ASSERT_TRUE(
        succeeds(map({op(MapOp::Load, kF32, 0), op(MapOp::Load, DType::kI8, 1), op(MapOp::Cast, kF32, 1),
                      op(MapOp::Iota, kF32, last), op(MapOp::Size, kF32, 0), op(MapOp::Add, kF32, 3, 4),
                      op(MapOp::Multiply, kF32, 2, 5), op(MapOp::Iota, DType::kI64, 0), op(MapOp::Cast, kF32, 7),
                      op(MapOp::Add, kF32, 6, 8), op(MapOp::Load, DType::kBool, 2), op(MapOp::Not, DType::kBool, 10),
                      op(MapOp::Where, kF32, 11, 9, 0), op(MapOp::Cast, result, 12)},
                     {x, y, choice}, output)));
    std::vector<double> expected(x.count());
    for (int64_t i = 0; i < x.count(); ++i) {
      const int64_t outer = i / (x.count() / shape[0]);
      expected[i] =
          choice[i] != 0 ? x[i] : y[i] * static_cast<double>(i % shape.back() + kSizes[0]) + static_cast<double>(outer);
    }
    ASSERT_TRUE(matches(output, stored(result, expected))) << "round " << round;
  }
}

TEST_P(Map, FillsWithAConstant) {
  const Tensor output(DType::kBF16, {37, 29}, Layout::kScattered);
  ASSERT_TRUE(succeeds(map({constant(DType::kF32, 1.5), op(MapOp::Cast, DType::kBF16)}, {}, output)));
  EXPECT_TRUE(matches(output, std::vector<double>(output.count(), 1.5)));
}

TEST_P(Map, RefusesSenselessCode) {
  constexpr DType kF32 = DType::kF32;
  const auto load = op(MapOp::Load, kF32);
  const Tensor x(kF32, {3});
  for (const Instructions& code : std::vector<Instructions>{{},
                                                            {op(MapOp::Load, kF32, 1)},
                                                            {op(MapOp::Load, DType::kF64), op(MapOp::Cast, kF32)},
                                                            {op(MapOp::Abs, kF32)},
                                                            {load, op(MapOp::Add, kF32, 0, 1)},
                                                            {load, op(MapOp::And, kF32)},
                                                            {load, op(MapOp::Where, kF32)},
                                                            {load, op(MapOp::Less, kF32)},
                                                            {load, op(MapOp::Cast, DType::kI32)},
                                                            {op(MapOp::Iota, kF32, 1)},
                                                            {op(MapOp::Size, kF32, 2)},
                                                            {load, op(static_cast<MapOp>(200), kF32)},
                                                            {op(MapOp::Iota, static_cast<DType>(99))}}) {
    EXPECT_EQ(map(code, {x}, x).code(), Code::kInvalidModel);
  }
  EXPECT_EQ(map({load}, {Tensor(kF32, {4})}, x).code(), Code::kInvalidModel);
}

}  // namespace
}  // namespace xg::runtime::testing
