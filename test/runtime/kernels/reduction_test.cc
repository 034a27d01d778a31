#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "test/runtime/kernels/harness.h"

namespace xg::runtime::testing {
namespace {

using fb::ReduceOp;

constexpr std::array kTypes{DType::kF32, DType::kF64, DType::kI32, DType::kI64, DType::kI8, DType::kBool};

// Values with many ties, whose products stay small, and perhaps two NaNs.
Tensor terms(DType dtype, const Shape& shape, ReduceOp op) {
  const bool product = op == ReduceOp::Product;
  Tensor tensor(dtype, shape, random_input_layout());
  for (int64_t i = 0; i < tensor.count(); ++i) {
    tensor.set(i, static_cast<double>(product ? random_int(0, 1) * 2 - 1 : random_int(-99, 99)));
  }
  for (int i = 0; i < 2 && is_float(dtype) && random_int(0, 1) == 0; ++i)
    tensor.set(random_int(0, tensor.count() - 1), kNan);
  return tensor;
}

double combine(ReduceOp op, double total, double value) {
  if (op <= ReduceOp::Mean) return total + value;
  if (op == ReduceOp::Product) return total * value;
  const bool largest = op == ReduceOp::Maximum || op == ReduceOp::ArgMax;
  return std::isnan(value) || (largest ? value > total : value < total) ? value : total;
}

Status reduce(ReduceOp op, const Tensor& input, const Tensor& output) {
  fb::ReduceT work;
  work.op = op;
  return run(work, {input}, {output});
}

XG_ON_EVERY_TARGET(Reduction);

TEST_P(Reduction, ReducesTrailingAxes) {
  const std::vector<std::pair<Shape, int>> shapes{
      {{2100}, 0}, {{7, 1031}, 1}, {{600, 3, 3}, 1}, {{5, 13, 7, 11}, 2}, {{19, 5}, 2}};
  for (int round = 0; round < 420; ++round) {
    const auto op = static_cast<ReduceOp>(round % 7);
    const auto& [shape, kept] = shapes[round % shapes.size()];
    const DType dtype = op == ReduceOp::Mean ? kTypes[round % 2] : kTypes[round % kTypes.size()];
    const Tensor input = terms(dtype, shape, op);
    const Shape result(shape.begin(), shape.begin() + kept);
    const Tensor output(op >= ReduceOp::ArgMax ? DType::kI64 : dtype, result, random_output_layout());
    const Tensor expected(output.view().dtype, result);
    const std::vector<double> values = input.values();
    const int64_t length = input.count() / output.count();
    for (int64_t i = 0; i < output.count(); ++i) {
      const double* line = values.data() + i * length;
      double total =
          std::accumulate(line + 1, line + length, line[0], [&](double a, double b) { return combine(op, a, b); });
      if (op == ReduceOp::Mean) total /= static_cast<double>(length);
      const auto* first = std::find_if(line, line + length, [&](double x) { return x == total || std::isnan(x); });
      expected.set(i, op >= ReduceOp::ArgMax ? static_cast<double>(first - line) : total);
    }
    ASSERT_TRUE(succeeds(reduce(op, input, output)));
    ASSERT_TRUE(matches(output, expected.values())) << "round " << round;
  }
}

TEST_P(Reduction, LongSumsStayAccurate) {
  constexpr int64_t kLength = 1 << 20;
  const Tensor tenths(DType::kF32, {16}, std::vector<double>(16, 0.1));
  for (const int64_t results : {1, 16}) {
    const Tensor output(DType::kF32, {results});
    ASSERT_TRUE(succeeds(reduce(ReduceOp::Mean, tenths.restrided({results, kLength}, {1, 0}), output)));
    EXPECT_TRUE(matches(output, std::vector<double>(results, 0.1), 1e-6));
  }
}

TEST_P(Reduction, NoElements) {
  const Tensor input(DType::kF32, {2, 0});
  const Tensor output(DType::kF32, {2});
  for (const auto& [op, value] : {std::pair{ReduceOp::Sum, 0.0}, {ReduceOp::Product, 1.0}, {ReduceOp::Mean, kNan}}) {
    ASSERT_TRUE(succeeds(reduce(op, input, output)));
    EXPECT_TRUE(matches(output, {value, value}));
  }
  EXPECT_EQ(reduce(ReduceOp::Maximum, input, output).code(), Code::kInvalidArgument);
}

TEST_P(Reduction, Scans) {
  const std::vector<Shape> shapes{{1300}, {3, 530}, {600, 5}, {5, 9, 33}, {7, 1}};
  for (int round = 0; round < 120; ++round) {
    fb::ScanT scan;
    scan.op = std::array{ReduceOp::Sum, ReduceOp::Product, ReduceOp::Maximum, ReduceOp::Minimum}[random_int(0, 3)];
    const Shape& shape = shapes[round % shapes.size()];
    const DType dtype = kTypes[round % kTypes.size()];
    const Tensor input = terms(dtype, shape, scan.op);
    const Tensor output(dtype, shape, random_output_layout());
    std::vector<double> totals = input.values();
    for (int64_t i = 0; i < input.count(); ++i) {
      if (i % shape.back() != 0) totals[i] = combine(scan.op, totals[i - 1], totals[i]);
    }
    ASSERT_TRUE(succeeds(run(scan, {input}, {output})));
    ASSERT_TRUE(matches(output, Tensor(dtype, shape, totals).values())) << "round " << round;
  }
}

TEST_P(Reduction, SortsStablyWithNanLargest) {
  constexpr int64_t kLength = 700;
  for (int round = 0; round < 36; ++round) {
    fb::SortT sort;
    sort.descending = random_int(0, 1) == 0;
    const int64_t wanted = std::array<int64_t, 3>{1, 20, kLength}[round / 12];
    const Tensor input = terms(round == 0 ? DType::kF16 : kTypes[round % kTypes.size()], {3, kLength}, ReduceOp::Sum);
    const Tensor output(DType::kI64, {3, wanted}, random_output_layout());
    std::vector<double> keys = input.values();
    for (double& key : keys) key = (std::isnan(key) ? 1e9 : key) * (sort.descending ? -1 : 1);
    std::vector<double> expected;
    for (int64_t row = 0; row < 3; ++row) {
      std::vector<int> order(kLength);
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](int a, int b) { return keys[row * kLength + a] < keys[row * kLength + b]; });
      expected.insert(expected.end(), order.begin(), order.begin() + wanted);
    }
    ASSERT_TRUE(succeeds(run(sort, {input}, {output})));
    ASSERT_TRUE(matches(output, expected)) << "round " << round;
  }
}

}  // namespace
}  // namespace xg::runtime::testing
