#pragma once

// Runs one step on strided operands, as a session would.

#include <gtest/gtest.h>

#include <functional>
#include <limits>
#include <memory>
#include <random>
#include <vector>

#include "runtime/step.h"
#include "schema/program/program_generated.h"

namespace xg::runtime::testing {

using Shape = std::vector<int64_t>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Every test runs once for each SIMD target that the machine has.
class EveryTarget : public ::testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override;
  void TearDown() override;
};

std::vector<int64_t> simd_targets();
std::string name_target(const ::testing::TestParamInfo<int64_t>& target);

#define XG_ON_EVERY_TARGET(suite) \
  using suite = EveryTarget;      \
  INSTANTIATE_TEST_SUITE_P(Simd, suite, ::testing::ValuesIn(simd_targets()), name_target)

// Seeded anew for each test.
int64_t random_int(int64_t lowest, int64_t highest);
double random_real(double lowest, double highest);

enum class Layout : uint8_t {
  kDense,
  kReversed,   // Dense, with the first axis innermost.
  kScattered,  // A random order of axes, with gaps.
  kAnyInput,   // The same, with negative and zero strides too.
};

// Elements are numbered as if the tensor were dense. Bytes that are no element's hold a pattern that reads as NaN.
class Tensor {
 public:
  Tensor(DType dtype, const Shape& shape, Layout layout = Layout::kDense);
  Tensor(DType dtype, const Shape& shape, const std::vector<double>& values);
  static Tensor random(DType dtype, const Shape& shape, double lowest, double highest, Layout layout = Layout::kDense);

  // Another view of the same memory.
  Tensor restrided(const Shape& shape, const Shape& strides) const;

  Tensor as_state() const;

  const TensorView& view() const { return view_; }
  int64_t count() const { return view_.elements(); }
  double operator[](int64_t index) const;
  std::vector<double> values() const;
  // Rounds or wraps to the dtype.
  void set(int64_t index, double value) const;
  bool gaps_are_untouched() const;

 private:
  std::byte* address(int64_t index) const;

  TensorView view_;
  std::shared_ptr<std::vector<std::byte>> memory_;
};

Layout random_output_layout();
Layout random_input_layout();

// Resizes and runs. Fails the test if the step writes outside its outputs or its scratch.
Status run_step(Step& step, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, size_t threads,
                const std::vector<int64_t>& sizes = {});
Status run_work(fb::WorkUnion work, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);

// The size table of every kernel that run_work runs.
inline const std::vector<int64_t> kSizes{7, 300};

template <typename Work>
Status run(Work work, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  fb::WorkUnion any;
  any.Set(std::move(work));
  return run_work(std::move(any), inputs, outputs);
}

// NaN matches NaN, and an infinity only itself.
::testing::AssertionResult matches(const Tensor& actual, const std::vector<double>& expected, double relative = 0,
                                   double absolute = 0);
::testing::AssertionResult succeeds(const Status& status);

}  // namespace xg::runtime::testing
