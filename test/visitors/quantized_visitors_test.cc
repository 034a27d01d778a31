#include <cfloat>

#include "graph/quantized.h"
#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

using namespace graph;
using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr QuantRange kInt4Range = {DType::kI8, -8, 7};
constexpr QuantRange kUint8Range = {DType::kU8, 0, 255};
constexpr PortQuantization kIn = {0.008F, -5, kInt8Range};
constexpr PortQuantization kOut = {0.02F, 3, kInt8Range};
constexpr CheckOptions kOneStep = {.step = 1};

class Quantized : public GraphTest {
 protected:
  Value activation(const Shape& shape, const PortQuantization& p = kIn) {
    const auto [min, max] = std::pair<double, double>(p.range.min, p.range.max);
    return dequantize(*this, random(shape, min, max, p.range.dtype), p);
  }
  Value weight(const Dims& sizes, const QuantRange& range, Value scales, double widest_zero_point = 0) {
    const auto [min, max] = std::pair<double, double>(range.min, range.max);
    const Value zero_points = weights(static_sizes(scales->shape), 0, widest_zero_point, DType::kI32);
    return make(Dequantize{range}, {weights(sizes, min, max, range.dtype), scales, zero_points});
  }
  Value scales(const Dims& blocks) { return weights(blocks, 0.001, 0.004); }
  // As PyTorch quantizes at run time.
  Value chosen(Value x, const Shape& blocks) const {
    const auto parameter = [&](QuantParameter which) {
      return make(ChooseQParams{which, QuantFormula::kAsymmetric, kInt8Range, blocks, FLT_EPSILON}, {x});
    };
    Values operands = {x, parameter(QuantParameter::kScale), parameter(QuantParameter::kZeroPoint)};
    operands[0] = make(Quantize{kInt8Range}, operands);
    return make(Dequantize{kInt8Range}, operands);
  }
  Value out(Value x, const PortQuantization& p = kOut) const { return quantize(*this, x, p); }
};

TEST_F(Quantized, StaticLayersAreOneNodeEach) {
  const Value x = activation({dim("batch", 1, 3, 2), 6, 6, 4});
  const Window window = {.size = {3, 3}, .before = {1, 1}};
  check(
      {out(clamp(make(Conv{window}, {x, weight({5, 3, 3, 4}, kInt8Range, scales({5, 1, 1, 1})), weights({5})}), 0, 1)),
       out(make(Conv{window, 4}, {x, weight({4, 3, 3, 1}, kInt8Range, scales({4, 1, 1, 1}))})),
       out(make(ConvTranspose{window}, {x, weight({2, 3, 3, 4}, kInt8Range, scales({})), weights({2})})),
       out(linear(x, weight({7, 4}, kInt8Range, scales({7, 1})), weights({7})), {0.01F, 0, {DType::kI8, -20, 30}}),
       out(add(x, activation({1, 1, 1, 4}))), out(mul(x, x)), out(reduce(ReduceOp::kMean, x, {1, 2})),
       out(unary(Fn::kSigmoid, x))},
      kOneStep);
  EXPECT_EQ(steps(),
            "XNNConv2d XNNDepthwiseConv2d XNNConvTranspose2d XNNFullyConnected XNNAdd XNNSquare "
            "XNNGlobalAvgPooling2d XNNSigmoid");
}

TEST_F(Quantized, SumsMayPassInt32) {
  constexpr int64_t kDepth = 80'000;
  const Value x = dequantize(*this, random({1, 1, 1, kDepth}, 120, 127, DType::kI8), {1.0F / 255, -128, kInt8Range});
  const auto filter = [&](double least, double most) {
    return dequantize(*this, weights({2, 1, 1, kDepth}, least, most, DType::kI8), {1.0F / 127 / kDepth, 0, kInt8Range});
  };
  const auto matrix = [&](double least, double most) {
    return dequantize(*this, weights({2, kDepth}, least, most, DType::kI8), {1.0F / 127 / kDepth, 0, kInt8Range});
  };
  check({out(linear(x, matrix(120, 127))), out(make(Conv{}, {x, filter(120, 127), weights({2})})),
         out(make(ConvTranspose{}, {x, filter(-127, -120)}))},
        kOneStep);
}

TEST_F(Quantized, DynamicSumsMayPassInt32) {
  const Value filter = dequantize(*this, weights({2, 80'000}, 120, 127, DType::kI8), {1e-7F, 0, kInt8Range});
  check({linear(dynamic_round_trip(*this, random({2, 80'000}, 0.95, 1), 1), filter)}, {.tolerance = 1e-3});
}

TEST_F(Quantized, ALongLayerWhoseSumsFitStaysInt8) {
  check({out(linear(activation({1, 80'000}), weight({2, 80'000}, kInt8Range, scales({2, 1}))))}, kOneStep);
  EXPECT_EQ(steps(), "XNNFullyConnected");
}

TEST_F(Quantized, UnsignedLayersTakeZeroPoints) {
  const Value filter = dequantize(*this, weights({3, 8}, 0, 255, DType::kU8), {0.004F, 120, kUint8Range});
  check({out(linear(activation({4, 8}, {0.01F, 100, kUint8Range}), filter, weights({3})), {0.03F, 128, kUint8Range})},
        kOneStep);
  EXPECT_EQ(steps(), "XNNFullyConnected");
}

TEST_F(Quantized, HugeNumbersSaturate) {
  const Value x = mul(random({40, 1}, 1, 2), numbers({4}, {1e12, -1e12, 1e38, 1}));
  check({out(x), out(x, {0.02F, 3, kUint8Range}), x});
  EXPECT_EQ(steps(), "XNNMultiply XNNConvert XNNConvert");
}

TEST_F(Quantized, AliasingIsPerUse) {
  const Value x = activation({3, 8});
  check({out(linear(x, weight({2, 8}, kInt8Range, scales({2, 1})))), unary(Fn::kAbs, x), x}, kOneStep);
  EXPECT_EQ(steps(), "XNNConvert XNNFullyConnected XNNAbs");
}

TEST_F(Quantized, VanishingScalesKeepTheirBias) {
  const Value filter = make(Dequantize{kInt8Range}, {numbers({3, 2}, {5, -9, 0, 0, 7, 7}, DType::kI8),
                                                     numbers({3, 1}, {0.01, 1e-12, 0}), full({3, 1}, 0, DType::kI8)});
  check({out(linear(activation({4, 2}), filter, numbers({3}, {0.1, 1, -2})))}, kOneStep);
  EXPECT_EQ(steps(), "XNNFullyConnected");
}

TEST_F(Quantized, WhatXnnpackWouldGetWrongIsComputedInFloat) {
  const Value x = activation({4, 8});
  check({out(add(x, activation({4, 8})), {1e-9F, 0, kInt8Range}),
         out(linear(x, weight({2, 8}, kInt8Range, scales({2, 1})), weights({2})), {1e-9F, 0, kInt8Range}),
         out(linear(x, weight({2, 8}, kInt8Range, scales({2, 1}), 9))),
         out(linear(x, weight({2, 8}, kInt8Range, numbers({2, 1}, {0.002, -0.003}))))},
        kOneStep);
  EXPECT_THAT(steps(), HasSubstr("QuantizedMatmul"));
}

TEST_F(Quantized, DynamicProductsShareOneConvert) {
  const Value x = random({2, dim("tokens"), 64});
  const Value per_token = chosen(x, {2, x->shape[1], 1});
  check({linear(chosen(x, {1, 1, 1}), weight({5, 64}, kInt8Range, scales({5, 1})), weights({5})),
         linear(per_token, weight({6, 64}, kInt4Range, scales({6, 2}))),
         linear(per_token, weight({7, 64}, kInt4Range, scales({7, 1})))});
  EXPECT_EQ(steps(), "XNNConvert+XNNFullyConnected+XNNFullyConnected+XNNFullyConnected");
  EXPECT_THAT(graph().notes, ::testing::ElementsAre(HasSubstr("XNNPACK's formula"), HasSubstr("bfloat16")));
}

TEST_F(Quantized, DynamicConvolution) {
  const Value x = permute(chosen(random({dim("batch", 1, 4, 2), 3, 5, 5}), {1, 1, 1, 1}), {0, 2, 3, 1});
  check({make(Conv{{.size = {3, 3}}}, {x, weight({4, 3, 3, 3}, kInt8Range, scales({4, 1, 1, 1})), weights({4})})});
  EXPECT_EQ(steps(), "Copy XNNConvert+XNNConv2d");
}

TEST_F(Quantized, AnotherReaderOfADynamicValueGetsRealNumbers) {
  const Value x = chosen(random({3, 16}), {3, 1});
  check({linear(x, weight({5, 16}, kInt8Range, scales({5, 1}))), x});
  EXPECT_THAT(steps(), HasSubstr("XNNConvert+XNNFullyConnected"));
}

TEST_F(Quantized, WeightsAloneAreNeverExpanded) {
  constexpr int64_t kSide = 192;
  const Value x = random({dim("rows"), kSide});
  const auto product = [&](const QuantRange& range, int64_t groups, double zero_points) {
    return linear(x, weight({kSide, kSide}, range, scales({kSide, groups}), zero_points), weights({kSide}));
  };
  check({product(kInt8Range, 1, 0), product(kInt4Range, 1, 0), product(kInt4Range, 6, 0), product(kInt4Range, 4, 3),
         product({DType::kU8, 0, 15}, 2, 15)});
  EXPECT_EQ(steps(),
            "XNNFullyConnected+XNNAdd XNNFullyConnected+XNNAdd QuantizedMatmul QuantizedMatmul QuantizedMatmul");
  EXPECT_LT(data_bytes(), 4U * kSide * kSide);
}

TEST_F(Quantized, FourBitRowsOfOddLengthTakeEightBits) {
  check({linear(random({2, 33}), weight({100, 33}, kInt4Range, scales({100, 1})))}, {.fully_delegated = true});
  EXPECT_GE(data_bytes(), 3300U);
}

TEST_F(Quantized, ATiedTableIsStoredOnceAndReadByRows) {
  const Value table = weight({600, 128}, kInt4Range, scales({600, 4}));
  const Value rows = take(table, 0, random({1, dim("tokens")}, 0, 599, DType::kI64));
  const Value x = random({1, 128});
  check({rows, linear(chosen(x, {1, 1}), table)});
  EXPECT_LT(data_bytes(), 600U * 128 * 3 / 4);
  EXPECT_LT(session().arena_bytes(), 600U * 128 * sizeof(float) / 2);
}

TEST_F(Quantized, GroupsOfAnActivationAreRefusedOnlyByXnnpack) {
  graph().set_origin({"producer_7"});
  const Value integers = cast(random({2, 64}, -100, 100), DType::kI8);
  graph().set_origin({"dequantize_9"});
  const Value x = make(Dequantize{kInt8Range}, {integers, scales({2, 2}), full({2, 2}, 1, DType::kI8)});
  const Value y = linear(x, weights({3, 64}));
  EXPECT_THAT(refusal({y}), AllOf(HasSubstr("group-wise dequantize needs a weight"), HasSubstr("producer_7"),
                                  HasSubstr("dequantize_9")));
  check({y});
}

TEST_F(Quantized, OtherBlocksAreRefusedByTheirSize) {
  const Value x = make(Dequantize{kInt8Range}, {random({4, 6}, -9, 9, DType::kI8), scales({2, 2}), full({2, 2}, 0)});
  EXPECT_THAT(refusal({x}), HasSubstr("block size [2, 3]"));
  check({x});
}

}  // namespace
}  // namespace xg::testing
