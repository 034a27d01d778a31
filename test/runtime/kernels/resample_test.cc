#include <algorithm>
#include <cmath>

#include "test/runtime/kernels/harness.h"

namespace xg::runtime::testing {
namespace {

XG_ON_EVERY_TARGET(Resample);

TEST_P(Resample, SumsRangesThatAreCutToFit) {
  for (int round = 0; round < 24; ++round) {
    const bool is_bytes = round % 2 == 0;
    const DType dtype = is_bytes ? DType::kU8 : DType::kF32;
    const int64_t lines = random_int(1, 140);
    const int64_t length = random_int(0, 20);
    const int64_t results = random_int(1, 20);
    const int64_t taps = random_int(1, 5);
    const double unit = is_bytes ? 0x1p22 : 1;
    const Tensor input = Tensor::random(dtype, {lines, 2, length}, 0, 255, random_input_layout());
    const Tensor ranges = Tensor::random(DType::kI64, {results, 2}, -2, 22);
    const Tensor weights = Tensor::random(is_bytes ? DType::kI32 : dtype, {results, taps}, -0.3 * unit, 0.39 * unit);
    const Tensor output(dtype, {lines, 2, results}, random_output_layout());
    ASSERT_TRUE(succeeds(run(fb::ResampleT(), {input, ranges, weights}, {output})));

    std::vector<double> wanted;
    for (int64_t i = 0; i < output.count(); ++i) {
      const int64_t result = i % results;
      const auto first = static_cast<int64_t>(std::max(ranges[2 * result], 0.0));
      const int64_t count = std::min({static_cast<int64_t>(ranges[2 * result + 1]), taps, length - first});
      double sum = 0;
      for (int64_t tap = 0; tap < count; ++tap)
        sum += input[i / results * length + first + tap] * weights[result * taps + tap];
      wanted.push_back(is_bytes ? std::clamp(std::floor(sum / unit + 0.5), 0.0, 255.0) : sum);
    }
    ASSERT_TRUE(matches(output, wanted, 0, 1e-4));
  }
}

TEST_P(Resample, RefusesTablesThatDoNotFit) {
  const auto code = [](const Tensor& ranges, const Tensor& weights) {
    return run(fb::ResampleT(), {Tensor(DType::kF32, {2, 5}), ranges, weights}, {Tensor(DType::kF32, {2, 3})}).code();
  };
  EXPECT_EQ(code({DType::kI64, {2, 2}}, {DType::kF32, {3, 4}}), Code::kInvalidModel);
  EXPECT_EQ(code({DType::kI64, {3, 2}}, {DType::kI32, {3, 4}}), Code::kInvalidModel);
  EXPECT_EQ(code({DType::kI64, {3, 2}}, {DType::kF32, {3, 4}, Layout::kReversed}), Code::kInvalidModel);
}

}  // namespace
}  // namespace xg::runtime::testing
