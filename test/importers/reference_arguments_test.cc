#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "graph/builder.h"
#include "graph/reference/interpreter.h"

namespace xg::graph {
namespace {

using testing::HasSubstr;

constexpr QuantRange kUint8 = {DType::kU8, 0, 255};

// The error from quantizing, and from dequantizing, a tensor of shape [2, 3, 8]. Both must say the same.
std::string problem(const QuantRange& range, const Shape& scales, const Shape& zero_points, double zero_point = 0) {
  const auto attempt = [&](const Op& op, DType dtype) {
    Graph graph;
    const Builder b(graph);
    const auto run = [&] {
      const Value zeros = b.full(zero_points, zero_point, DType::kI64);
      return evaluate_constant(b.make(op, {b.full({2, 3, 8}, 1, dtype), b.full(scales, 0.5), zeros}));
    };
    return catching(run).status().message();
  };
  std::string message = attempt(Quantize{range}, DType::kF32);
  EXPECT_EQ(attempt(Dequantize{range}, range.dtype), message);
  return message;
}

TEST(QuantizationArguments, TakesEveryGranularity) {
  for (const Shape& blocks : {Shape{}, Shape{2, 3, 1}, Shape{1, 3, 1}, Shape{2, 3, 2}}) {
    EXPECT_EQ(problem(kUint8, blocks, blocks, 255), "") << text(blocks);
  }
}

TEST(QuantizationArguments, NeedsAScaleForEachTokenChannelOrGroup) {
  for (const Shape& blocks : {Shape{2, 2, 1}, Shape{2, 3, 3}, Shape{6}}) {
    EXPECT_THAT(problem(kUint8, blocks, blocks), HasSubstr("one for each token, channel or group")) << text(blocks);
  }
}

TEST(QuantizationArguments, NeedsAsManyZeroPointsAsScales) {
  EXPECT_THAT(problem(kUint8, {2, 3, 1}, {2, 1, 1}), HasSubstr("scales and zero points"));
}

TEST(QuantizationArguments, NeedsZeroPointsWithinTheDType) {
  EXPECT_THAT(problem(kUint8, {2, 3, 1}, {2, 3, 1}, -1), HasSubstr("zero point -1 is outside the range of uint8"));
  EXPECT_THAT(problem({DType::kI8, -128, 127}, {}, {}, 128), HasSubstr("outside the range of int8"));
  EXPECT_THAT(problem({DType::kI32, INT32_MIN, INT32_MAX}, {}, {}, 0x1p31), HasSubstr("outside the range of int32"));
}

TEST(QuantizationArguments, NeedsOrderedBoundsWithinTheDType) {
  for (const QuantRange& range : {QuantRange{DType::kU8, -1, 255}, {DType::kI8, -128, 128}, {DType::kI8, 7, -8}}) {
    EXPECT_THAT(problem(range, {}, {}), HasSubstr("not within the range of"));
    Graph graph;
    const Builder b(graph);
    const ChooseQParams choice{QuantParameter::kScale, QuantFormula::kAsymmetric, range, {2, 1}};
    EXPECT_THROW(b.make(choice, {b.full({2, 8}, 1)}), Error);
  }
}

}  // namespace
}  // namespace xg::graph
