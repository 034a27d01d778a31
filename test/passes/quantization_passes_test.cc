#include "base/error.h"
#include "graph/quantized.h"
#include "passes/passes.h"
#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

using namespace graph;
using ::testing::HasSubstr;

constexpr PortQuantization kFine = {0.01F, -3, kInt8Range};
constexpr PortQuantization kCoarse = {0.03F, 5, kInt8Range};

class Pairs : public GraphTest {
 protected:
  Value round_trip(Value x, const PortQuantization& parameters) const {
    return dequantize(*this, quantize(*this, x, parameters), parameters);
  }
  void check_pool(const PortQuantization& before, const PortQuantization& after) {
    const Value image = dequantize(*this, random({1, 5, 5, 3}, -128, 127, DType::kI8), before);
    check({quantize(*this, make(MaxPool{{.size = {2, 2}, .before = {1, 0}}}, {image}), after)});
  }
  std::string error_of(void (*pass)(Graph&)) {
    return catching([&] { return pass(graph()), true; }).status().message();
  }
};

TEST_F(Pairs, EqualOnesAroundAMaxPoolGo) {
  check_pool(kFine, kFine);
  EXPECT_EQ(steps(), "XNNMaxPooling2d");
}

TEST_F(Pairs, UnequalOnesStay) {
  check_pool(kFine, kCoarse);
  EXPECT_EQ(count("Dequantize") + count("Quantize"), 2U);
}

TEST_F(Pairs, ANegativeScaleTurnsTheOrderSoTheyStay) {
  check_pool({-0.5F, 0, kInt8Range}, {-0.5F, 0, kInt8Range});
  EXPECT_EQ(steps(), "Map XNNMaxPooling2d Map");
}

TEST_F(Pairs, AZeroScaleLosesTheValuesSoTheyStay) {
  check_pool({0, 0, kInt8Range}, kFine);
  EXPECT_EQ(steps(), "Map XNNMaxPooling2d XNNConvert");
}

TEST_F(Pairs, ANarrowRangeStillClamps) {
  constexpr PortQuantization kNarrow = {0.01F, 0, {DType::kI8, -100, 100}};
  check_pool(kNarrow, kNarrow);
  EXPECT_EQ(count("Quantize"), 1U);
}

TEST_F(Pairs, DataMovesAsIntegers) {
  const Value x = round_trip(random({2, dim("tokens"), 4}), kFine);
  const Value moved = pad(concat({transpose(x, 0, 2), slice(transpose(x, 0, 2), 0, 1, 2)}, 0), {0, 1, 0}, {0, 0, 2});
  check({quantize(*this, moved, kFine)});
  EXPECT_EQ(count("Dequantize"), 0U);
  EXPECT_EQ(count("Quantize"), 1U);
}

TEST_F(Pairs, OneRoundingServesBothSidesOfAnActivation) {
  const Value sum = add(round_trip(random({9}), kFine), round_trip(random({9}), kFine));
  check({quantize(*this, clamp(round_trip(sum, kCoarse), 0, 1), kCoarse)}, {.step = 1});
  EXPECT_EQ(steps(), "XNNConvert XNNConvert XNNAdd");
}

TEST_F(Pairs, PortsAreFoundThroughTransparentNodes) {
  const Value x = random({4, 6});
  const Value ids = random({4}, 0, 5, DType::kI64);
  output("y", transpose(round_trip(reshape(transpose(x, 0, 1), {3, 8}), kFine), 0, 1));
  output("ids", ids);
  passes::quantize_inputs(graph());
  passes::quantize_outputs(graph());
  EXPECT_EQ(graph().inputs[0].quantization, kFine);
  EXPECT_EQ(graph().outputs[0].quantization, kFine);
  EXPECT_EQ(graph().inputs[1].value, ids);
  check({});
  EXPECT_EQ(count("Quantize") + count("Dequantize"), 0U);
}

TEST_F(Pairs, BranchesThatDisagreeAreRefused) {
  const Value x = random({4});
  output("y", add(round_trip(x, kFine), round_trip(flip(x, 0), kCoarse)));
  EXPECT_THAT(error_of(passes::quantize_inputs), HasSubstr("branches disagree"));
}

TEST_F(Pairs, AFloatModelHasNoQuantizedPorts) {
  output("y", unary(Fn::kAbs, random({4})));
  EXPECT_THAT(error_of(passes::quantize_inputs), HasSubstr("no static int8 quantize"));
  EXPECT_THAT(error_of(passes::quantize_outputs), HasSubstr("not from a static int8 dequantize"));
}

}  // namespace
}  // namespace xg::testing
