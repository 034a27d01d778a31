#include "runtime/kernels/kernels.h"
#include "runtime/kernels/simd/float_loops.h"
#include "runtime/kernels/simd/map_loops.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

// Dequantizes a few weight rows at a time. A few input rows meet them as dot products; many are first transposed into
// panels, so that a vector holds one column of several rows.
class QuantizedMatmulKernel final : public Step {
 public:
  explicit QuantizedMatmulKernel(bool has_zero_point) : parameters_(has_zero_point ? 2 : 1) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(validate(context));
    const TensorView& scale = context.inputs[kScale];
    rows_ = context.inputs[kInput].sizes[0];
    depth_ = context.inputs[kInput].sizes[1];
    channels_ = scale.sizes[0];
    groups_ = scale.sizes[1];
    panel_ = rows_ < loops_.lanes ? 0 : loops_.lanes * kTileVectors;
    band_ = panel_ == 0 ? kTileRows : kWideBand;
    widen_scales_ = convert_loop(scale.dtype, DType::kF32);

    ScratchPlan plan;
    inputs_ = plan.add<float>(1, panel_ == 0 ? rows_ : round_up(rows_, panel_), depth_);
    weights_ = plan.add<float>(context.threads, band_, depth_);
    results_ = plan.add<float>(context.threads, band_, loops_.lanes * kTileVectors);
    bytes_ = plan.add<uint8_t>(context.threads, depth_);
    for (auto& line : lines_) line = plan.add<float>(context.threads, groups_);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    pack_input(context);
    const double cycles = static_cast<double>(band_ * depth_) * static_cast<double>(rows_ + 8) / 16;
    const auto work = [&](int64_t begin, int64_t end, size_t thread) {
      for (int64_t band = begin; band < end; ++band) {
        multiply_band(context, band * band_, std::min(band_, channels_ - band * band_), thread);
      }
    };
    parallel_for(context, ceil_div(channels_, band_), cycles, work);
    return {};
  }

  double operations() const override {
    return 2.0 * static_cast<double>(rows_ * channels_) * static_cast<double>(depth_);
  }

 private:
  enum Operand : uint8_t { kInput, kWeight, kScale, kZeroPoint };
  static constexpr int64_t kWideBand = 32;
  static constexpr int64_t kDepthBlock = 128;

  Status validate(const StepContext& context) const {
    XG_TRY(expect_counts(context, kScale + parameters_, kScale + parameters_ + 1));
    const TensorView& input = context.inputs[kInput];
    const TensorView& weight = context.inputs[kWeight];
    const TensorView& scale = context.inputs[kScale];
    const TensorView& output = context.outputs[0];
    const int64_t depth = input.sizes[1];
    const int64_t channels = scale.sizes[0];
    XG_TRY(expect(context,
                  input.rank == 2 && scale.rank == 2 && is_f32(input) && is_f32(output) &&
                      has_shape(output, {input.sizes[0], channels}),
                  "a quantized product takes float32 [M, K] and gives float32 [M, N]"));
    XG_TRY(expect(context,
                  (weight.dtype == DType::kI8 && has_shape(weight, {channels, depth})) ||
                      (weight.dtype == DType::kU8 && has_shape(weight, {channels, ceil_div<int64_t>(depth, 2)})),
                  "a quantized weight is int8 [N, K] or uint8 [N, ceil(K / 2)]"));
    XG_TRY(expect(context,
                  (is_f32(scale) || scale.dtype == DType::kBF16) &&
                      (scale.sizes[1] > 0 ? depth % scale.sizes[1] == 0 : depth == 0),
                  "the scales are float32 or bfloat16 [N, G], where G divides K"));
    for (size_t index = kZeroPoint; index < context.inputs.size(); ++index) {
      const TensorView& extra = context.inputs[index];
      const bool fits =
          index < kScale + parameters_ ? same(extra.shape(), scale.shape()) : has_shape(extra, {channels});
      XG_TRY(expect(context, is_f32(extra) && fits, "the zero points are float32 [N, G], and the bias float32 [N]"));
    }
    return {};
  }

  void pack_input(const StepContext& context) const {
    const TensorView& input = context.inputs[kInput];
    const PlaneStrides strides{stride_of(input, 0), stride_of(input, 1)};
    float* packed = inputs_.in(context);
    if (panel_ == 0) copy_plane(sizeof(float), rows_, depth_, input.data, strides, packed, {depth_, 1});
    for (int64_t row = 0; row < rows_ && panel_ != 0; row += panel_) {
      copy_plane(sizeof(float), std::min(panel_, rows_ - row), depth_, element(input, row * strides.row), strides,
                 packed + row * depth_, {1, panel_});
    }
  }

  // One row of an operand, contiguous.
  static const void* row_of(const TensorView& view, int64_t row, void* spare) {
    const std::byte* start = element(view, row * stride_of(view, 0));
    if (last_stride(view) == 1) return start;
    copy_line(size_of(view.dtype), last_size(view), start, last_stride(view), spare, 1);
    return spare;
  }

  void dequantize(const StepContext& context, int64_t channel, float* to, size_t thread) const {
    const TensorView& weight = context.inputs[kWeight];
    const void* scales = row_of(context.inputs[kScale], channel, lines_[0].in(context, thread));
    if (widen_scales_ != nullptr) {
      widen_scales_(lines_[1].in(context, thread), scales, nullptr, nullptr, groups_);
      scales = lines_[1].in(context, thread);
    }
    const void* zero_points =
        parameters_ == 2 ? row_of(context.inputs[kZeroPoint], channel, lines_[2].in(context, thread)) : nullptr;
    loops_.dequantize(
        {static_cast<const uint8_t*>(row_of(weight, channel, bytes_.in(context, thread))), weight.dtype == DType::kU8,
         depth_, depth_ / groups_, static_cast<const float*>(scales), static_cast<const float*>(zero_points)},
        to);
  }

  void multiply_band(const StepContext& context, int64_t first, int64_t channels, size_t thread) const {
    float* weights = weights_.in(context, thread);
    float* results = results_.in(context, thread);
    const float* inputs = inputs_.in(context);
    for (int64_t i = 0; i < channels && depth_ > 0; ++i) dequantize(context, first + i, weights + i * depth_, thread);
    if (panel_ == 0) {
      loops_.dot({depth_, inputs, rows_, depth_, weights, channels, depth_, results, band_});
      emit(context, results, {band_, 1}, 0, rows_, first, channels);
      return;
    }
    std::array<float, 64> ones;
    ones.fill(1);
    for (int64_t row = 0; row < rows_; row += panel_) {
      const int64_t rows = std::min(panel_, rows_ - row);
      for (int64_t k = 0; k < depth_ || k == 0; k += kDepthBlock) {
        loops_.multiply({channels, rows, std::min(kDepthBlock, depth_ - k), weights + k, depth_, 1,
                         inputs + row * depth_ + k * panel_, panel_, results, panel_, k == 0 ? nullptr : ones.data()});
      }
      emit(context, results, {1, panel_}, row, rows, first, channels);
    }
  }

  void emit(const StepContext& context, float* results, PlaneStrides strides, int64_t row, int64_t rows, int64_t first,
            int64_t channels) const {
    if (context.inputs.size() > kScale + parameters_) {
      const TensorView& bias = context.inputs.back();
      for (int64_t j = 0; j < channels; ++j) {
        const float addend = bias.as<const float>()[(first + j) * last_stride(bias)];
        for (int64_t i = 0; i < rows; ++i) results[i * strides.row + j * strides.column] += addend;
      }
    }
    const TensorView& output = context.outputs[0];
    const PlaneStrides target{stride_of(output, 0), stride_of(output, 1)};
    copy_plane(sizeof(float), rows, channels, results, strides,
               element(output, row * target.row + first * target.column), target);
  }

  const FloatLoops& loops_ = float_loops();
  size_t parameters_;  // Scales, and perhaps zero points.
  int64_t rows_ = 0;
  int64_t depth_ = 0;
  int64_t channels_ = 0;
  int64_t groups_ = 0;
  int64_t panel_ = 0;  // Rows in a panel, or 0 for dot products.
  int64_t band_ = 0;   // Weight rows dequantized together.
  MapLoop widen_scales_ = nullptr;
  ScratchPlan::Array<float> inputs_;
  ScratchPlan::Array<float> weights_;
  ScratchPlan::Array<float> results_;
  ScratchPlan::Array<uint8_t> bytes_;
  std::array<ScratchPlan::Array<float>, 3> lines_;
};

}  // namespace

std::unique_ptr<Step> make_quantized_matmul(const fb::QuantizedMatmul& matmul) {
  return std::make_unique<QuantizedMatmulKernel>(matmul.has_zero_point());
}

}  // namespace xg::runtime
