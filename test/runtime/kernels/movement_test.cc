#include <algorithm>

#include "test/runtime/kernels/harness.h"

namespace xg::runtime::testing {
namespace {

constexpr std::array kWidths{DType::kI8, DType::kBF16, DType::kF32, DType::kI64};

XG_ON_EVERY_TARGET(Movement);

TEST_P(Movement, CopiesBetweenAnyLayouts) {
  const std::vector<Shape> shapes{{}, {9001}, {67, 131}, {3, 1500}, {1500, 3}, {17, 2, 19, 5}, {16, 16}, {2, 0}};
  for (int round = 0; round < 160; ++round) {
    const DType dtype = kWidths[random_int(0, 3)];
    const Tensor input = Tensor::random(dtype, shapes[round % shapes.size()], -99, 99, random_input_layout());
    const Tensor output(dtype, shapes[round % shapes.size()], random_output_layout());
    ASSERT_TRUE(succeeds(run(fb::CopyT(), {input}, {output})));
    ASSERT_TRUE(matches(output, input.values())) << "round " << round;
  }
}

TEST_P(Movement, InterleavesThreePlanes) {
  for (const DType dtype : kWidths) {
    for (const int64_t pixels : {4, 16, 17, 1400}) {
      const Tensor planes = Tensor::random(dtype, {pixels, 3}, -99, 99, Layout::kReversed);
      const Tensor output(dtype, {pixels, 3});
      ASSERT_TRUE(succeeds(run(fb::CopyT(), {planes}, {output})));
      ASSERT_TRUE(matches(output, planes.values())) << pixels << " pixels";
    }
  }
}

TEST_P(Movement, Gathers) {
  for (int round = 0; round < 60; ++round) {
    const DType dtype = kWidths[round % 4];
    const Tensor data = Tensor::random(dtype, {5, 3, 37, 11}, -99, 99, random_input_layout());
    const Tensor index =
        Tensor::random(round % 3 == 0 ? DType::kI32 : DType::kI64, {5, 3, 37}, 0, 10, random_input_layout());
    const Tensor output(dtype, {5, 3, 37}, random_output_layout());
    ASSERT_TRUE(succeeds(run(fb::GatherT(), {data, index}, {output})));
    std::vector<double> expected(index.count());
    for (int64_t i = 0; i < index.count(); ++i) expected[i] = data[i * 11 + static_cast<int64_t>(index[i])];
    ASSERT_TRUE(matches(output, expected)) << "round " << round;
  }
}

TEST_P(Movement, ScattersInOrder) {
  for (int round = 0; round < 100; ++round) {
    fb::ScatterT scatter;
    scatter.mode = static_cast<fb::ScatterMode>(round % 5);
    const DType dtype = round % 2 == 0 ? DType::kF32 : DType::kI16;
    const int64_t width = round % 7 == 0 ? 600 : 19;
    Tensor index = Tensor::random(DType::kI64, {2, width, 6}, 0, 3, random_input_layout());
    if (round % 3 == 0) index = Tensor::random(DType::kI32, {6}, 0, 3).restrided({2, width, 6}, {0, 0, 1});
    const Tensor updates = Tensor::random(DType::kI8, {2, width, 6}, -3, 3);
    const Tensor output = Tensor::random(dtype, {2, width, 4}, -3, 3, random_output_layout());
    std::vector<double> expected = output.values();
    for (int64_t i = 0; i < index.count(); ++i) {
      double& old = expected[i / 6 * 4 + static_cast<int64_t>(index[i])];
      const double update = updates[i];
      old = std::array{update, old + update, old * update, std::min(old, update), std::max(old, update)}[round % 5];
    }
    ASSERT_TRUE(succeeds(run(scatter, {index, Tensor(dtype, {2, width, 6}, updates.values())}, {output})));
    ASSERT_TRUE(matches(output, expected, 1e-6, 1e-6)) << "round " << round;
  }
}

TEST_P(Movement, AnIndexOutsideIsAnErrorAndWritesNothing) {
  for (const double outside : {-1.0, 3.0, 0x1p40}) {
    const Tensor index(DType::kI64, {2}, {0, outside});
    const Tensor table(DType::kF32, {3}, {1, 2, 3});
    const Tensor list(DType::kF32, {2}, {8, 9});
    const Status status = run(fb::ScatterT(), {index, list}, {table});
    EXPECT_EQ(status.code(), Code::kInvalidArgument);
    EXPECT_EQ(status.message(), cat("index ", static_cast<int64_t>(outside), " is outside [0, 3)"));
    EXPECT_TRUE(matches(table, {1, 2, 3}));
    EXPECT_EQ(run(fb::GatherT(), {table.restrided({2, 3}, {0, 1}), index}, {list}).code(), Code::kInvalidArgument);
  }
}

TEST_P(Movement, CheckFailsWithItsMessage) {
  fb::CheckT check;
  check.message = "too long";
  EXPECT_TRUE(succeeds(run(check, {Tensor(DType::kBool, {3}, {1, 0, 1}).restrided({4, 2}, {0, 2})}, {})));
  EXPECT_EQ(run(check, {Tensor(DType::kBool, {3}, {1, 1, 0})}, {}).message(), "too long");
}

// Random operands are nearly always wrong. Whatever a kernel accepts, it must run without leaving their memory.
TEST_P(Movement, EveryKernelSurvivesRandomOperands) {
  const auto operand = [](Layout layout) {
    Shape shape(random_int(0, 4));
    for (int64_t& size : shape) size = random_int(0, 5) == 0 ? random_int(0, 3) : 2;
    constexpr std::array kTypes{DType::kF32, DType::kF32, DType::kF32, DType::kI64, DType::kBool, DType::kI8};
    return Tensor::random(kTypes[random_int(0, 5)], shape, 0, 1, layout);
  };
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<Tensor> inputs;
    for (int64_t count = random_int(0, 6); count > 0; --count) inputs.push_back(operand(Layout::kAnyInput));
    const std::vector outputs{operand(Layout::kScattered)};
    for (const Status& status :
         {run(fb::CopyT(), inputs, outputs), run(fb::GatherT(), inputs, outputs), run(fb::ScatterT(), inputs, outputs),
          run(fb::ReduceT(), inputs, outputs), run(fb::ScanT(), inputs, outputs), run(fb::SortT(), inputs, outputs),
          run(fb::NormalizeT(), inputs, outputs), run(fb::AttentionT(), inputs, outputs),
          run(fb::RopeT(), inputs, outputs), run(fb::QuantizedMatmulT(), inputs, outputs)}) {
      accepted += status.ok() ? 1 : 0;
      ASSERT_TRUE(status.ok() || status.code() == Code::kInvalidModel || status.code() == Code::kInvalidArgument);
    }
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, 3000);
}

}  // namespace
}  // namespace xg::runtime::testing
