#include "test/runtime/kernels/harness.h"

#include "runtime/kernels/simd/targets.h"
// After the choice of targets.
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/half.h"
#include "runtime/kernels/kernels.h"
#include "runtime/thread_pool.h"

namespace xg::runtime::testing {
namespace {

constexpr std::byte kPattern{0xFF};
constexpr size_t kSpare = 64;

std::mt19937_64& generator() {
  static std::mt19937_64 instance;
  return instance;
}

template <typename T>
T& at(std::byte* address) {
  return *reinterpret_cast<T*>(address);
}

bool all_pattern(std::span<const std::byte> bytes) {
  return std::all_of(bytes.begin(), bytes.end(), [](std::byte byte) { return byte == kPattern; });
}

std::vector<TensorView> views_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorView> views;
  views.reserve(tensors.size());
  for (const Tensor& tensor : tensors) views.push_back(tensor.view());
  return views;
}

}  // namespace

void EveryTarget::SetUp() {
  hwy::SetSupportedTargetsForTest(GetParam());
  ASSERT_EQ(simd_target(), hwy::TargetName(GetParam()));
  // Pass --gtest_random_seed=N for other cases.
  generator().seed(static_cast<uint64_t>(GTEST_FLAG_GET(random_seed)));
}

void EveryTarget::TearDown() {
  hwy::SetSupportedTargetsForTest(0);
  if (HasFailure()) ADD_FAILURE() << "with --gtest_random_seed=" << GTEST_FLAG_GET(random_seed);
}

std::vector<int64_t> simd_targets() { return hwy::SupportedAndGeneratedTargets(); }
std::string name_target(const ::testing::TestParamInfo<int64_t>& target) { return hwy::TargetName(target.param); }

int64_t random_int(int64_t lowest, int64_t highest) {
  return std::uniform_int_distribution<int64_t>(lowest, highest)(generator());
}

double random_real(double lowest, double highest) {
  return std::uniform_real_distribution<double>(lowest, highest)(generator());
}

Layout random_output_layout() { return static_cast<Layout>(random_int(0, 2)); }
Layout random_input_layout() { return static_cast<Layout>(random_int(0, 3)); }

Tensor::Tensor(DType dtype, const Shape& shape, Layout layout) {
  view_.dtype = dtype;
  view_.rank = static_cast<int>(shape.size());
  std::copy(shape.begin(), shape.end(), view_.sizes.begin());
  std::vector<int> inner_first(shape.size());
  std::iota(inner_first.begin(), inner_first.end(), 0);
  if (layout == Layout::kDense) std::reverse(inner_first.begin(), inner_first.end());
  const bool scattered = layout >= Layout::kScattered;
  if (scattered) std::shuffle(inner_first.begin(), inner_first.end(), generator());
  int64_t extent = scattered && random_int(0, 3) == 0 ? 2 : 1;
  int64_t first = 0;
  for (const int axis : inner_first) {
    const int64_t twist = layout == Layout::kAnyInput ? random_int(0, 3) : 3;
    view_.strides[axis] = twist == 0 ? 0 : twist == 1 ? -extent : extent;
    if (twist == 1) first += extent * std::max<int64_t>(shape[axis] - 1, 0);
    extent = extent * std::max<int64_t>(shape[axis], 1) + (scattered ? random_int(0, 1) * 3 : 0);
  }
  memory_ = std::make_shared<std::vector<std::byte>>(extent * size_of(dtype) + kSpare, kPattern);
  view_.data = memory_->data() + first * size_of(dtype);
}

Tensor::Tensor(DType dtype, const Shape& shape, const std::vector<double>& values) : Tensor(dtype, shape) {
  for (int64_t i = 0; i < count(); ++i) set(i, values.at(i));
}

Tensor Tensor::random(DType dtype, const Shape& shape, double lowest, double highest, Layout layout) {
  Tensor tensor(dtype, shape, layout);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    tensor.set(i, is_float(dtype)         ? random_real(lowest, highest)
                  : dtype == DType::kBool ? static_cast<double>(random_int(0, 1))
                                          : std::floor(random_real(lowest, highest + 1)));
  }
  return tensor;
}

Tensor Tensor::restrided(const Shape& shape, const Shape& strides) const {
  Tensor other = *this;
  other.view_.rank = static_cast<int>(shape.size());
  std::copy(shape.begin(), shape.end(), other.view_.sizes.begin());
  std::copy(strides.begin(), strides.end(), other.view_.strides.begin());
  return other;
}

Tensor Tensor::as_state() const {
  Tensor other = *this;
  other.view_.is_state = true;
  return other;
}

std::byte* Tensor::address(int64_t index) const {
  int64_t offset = 0;
  for (int axis = view_.rank - 1; axis >= 0; --axis) {
    offset += index % view_.sizes[axis] * view_.strides[axis];
    index /= view_.sizes[axis];
  }
  return view_.data + offset * static_cast<int64_t>(size_of(view_.dtype));
}

double Tensor::operator[](int64_t index) const {
  std::byte* element = address(index);
  switch (view_.dtype) {
    case DType::kF32:
      return at<float>(element);
    case DType::kF16:
      return f16_to_float(at<uint16_t>(element));
    case DType::kBF16:
      return bf16_to_float(at<uint16_t>(element));
    case DType::kF64:
      return at<double>(element);
    case DType::kI8:
      return at<int8_t>(element);
    case DType::kI16:
      return at<int16_t>(element);
    case DType::kI32:
      return at<int32_t>(element);
    case DType::kI64:
      return static_cast<double>(at<int64_t>(element));
    default:
      return at<uint8_t>(element);
  }
}

std::vector<double> Tensor::values() const {
  std::vector<double> all(count());
  for (int64_t i = 0; i < count(); ++i) all[i] = (*this)[i];
  return all;
}

void Tensor::set(int64_t index, double value) const {
  std::byte* element = address(index);
  const auto single = static_cast<float>(value);
  if (view_.dtype == DType::kF64) {
    at<double>(element) = value;
  } else if (view_.dtype == DType::kF32) {
    at<float>(element) = single;
  } else if (is_half(view_.dtype)) {
    at<uint16_t>(element) = view_.dtype == DType::kF16 ? float_to_f16(single) : float_to_bf16(single);
  } else {
    const int64_t integer =
        view_.dtype == DType::kBool ? static_cast<int64_t>(value != 0) : static_cast<int64_t>(value);
    std::memcpy(element, &integer, size_of(view_.dtype));
  }
}

bool Tensor::gaps_are_untouched() const {
  std::vector<std::byte> copy = *memory_;
  for (int64_t i = 0; i < count(); ++i) {
    std::fill_n(copy.begin() + (address(i) - memory_->data()), size_of(view_.dtype), kPattern);
  }
  return all_pattern(copy);
}

Status run_step(Step& step, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, size_t threads,
                const std::vector<int64_t>& sizes) {
  const std::vector<TensorView> input_views = views_of(inputs);
  const std::vector<TensorView> output_views = views_of(outputs);
  XG_ASSIGN(const std::unique_ptr<ThreadPool> pool, ThreadPool::create(threads));
  StepContext context{input_views, output_views, sizes, pool.get(), threads};
  XG_ASSIGN(const size_t bytes, step.resize(context));
  if (!outputs.empty() && outputs[0].count() == 0) return {};

  std::vector<std::byte> scratch(bytes + 2 * kSpare, kPattern);
  const size_t start = -reinterpret_cast<uintptr_t>(scratch.data()) % kSpare;
  context.scratch = scratch.data() + start;
  Status status = step.run(context);
  EXPECT_TRUE(all_pattern(std::span(scratch).subspan(start + bytes))) << "the step overran its scratch";
  for (const Tensor& output : outputs) EXPECT_TRUE(output.gaps_are_untouched());
  return status;
}

Status run_work(fb::WorkUnion work, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  flatbuffers::FlatBufferBuilder builder;
  const auto packed = work.Pack(builder);
  const auto none = builder.CreateVector(std::vector<flatbuffers::Offset<fb::Operand>>());
  builder.Finish(fb::CreateStep(builder, work.type, packed, none, none));
  XG_ASSIGN(const auto step, make_kernel(*flatbuffers::GetRoot<fb::Step>(builder.GetBufferPointer())));
  // Starting a pool is slow, and small work would not use it.
  const bool large =
      std::any_of(inputs.begin(), inputs.end(), [](const Tensor& input) { return input.count() > 8000; });
  return run_step(*step, inputs, outputs, large && random_int(0, 1) == 0 ? 2 : 1, kSizes);
}

::testing::AssertionResult matches(const Tensor& actual, const std::vector<double>& expected, double relative,
                                   double absolute) {
  if (actual.count() != std::ssize(expected)) return ::testing::AssertionFailure() << "the counts differ";
  for (int64_t i = 0; i < actual.count(); ++i) {
    const double got = actual[i];
    const double wanted = expected[i];
    const bool close = std::isfinite(wanted) && std::abs(got - wanted) <= absolute + relative * std::abs(wanted);
    if (close || got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    return ::testing::AssertionFailure() << cat("element ", i, " of ", name_of(actual.view().dtype), " ",
                                                actual.view().shape(), " is ")
                                         << got << ", not " << wanted;
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult succeeds(const Status& status) {
  return status.ok() ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << status.message();
}

}  // namespace xg::runtime::testing
