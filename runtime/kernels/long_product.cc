#include "runtime/kernels/long_product.h"

#include "runtime/kernels/simd/float_loops.h"
#include "runtime/kernels/support/index_space.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

class LongProductKernel final : public Step {
 public:
  Result<size_t> resize(const StepContext& context) override {
    const TensorView& output = context.outputs[0];
    const int batch_rank = std::max(output.rank - 2, 0);
    std::vector<Dims> strides(2);
    for (size_t input = 0; input < 2; ++input) {
      const TensorView& view = context.inputs[input];
      for (int axis = 0; axis < view.rank - 2; ++axis) {
        strides[input][axis + output.rank - view.rank] = view.sizes[axis] == 1 ? 0 : view.strides[axis];
      }
    }
    batches_ = IndexSpace(output.shape().first(batch_rank), std::move(strides), IndexSpace::kKeepOrder);
    rows_ = output.rank > 1 ? output.sizes[batch_rank] : 1;
    columns_ = last_size(output);
    ScratchPlan plan;
    right_ = plan.add<float>(context.threads, kProductPart, kSide);
    part_ = plan.add<float>(context.threads, kSide, kSide);
    totals_ = plan.add<double>(context.threads, kSide, kSide);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const int64_t down = ceil_div(rows_, kSide);
    const int64_t across = ceil_div(columns_, kSide);
    const auto cycles = static_cast<double>(last_size(context.inputs[0]) * kSide);
    parallel_for(context, batches_.count() * down * across, cycles, [&](int64_t begin, int64_t end, size_t thread) {
      for (int64_t tile = begin; tile < end; ++tile) {
        multiply_tile(context, tile / across / down, tile / across % down * kSide, tile % across * kSide, thread);
      }
    });
    return {};
  }

 private:
  static constexpr int64_t kSide = 96;  // Of a tile: whole vectors, and whole tiles of the loop.

  void multiply_tile(const StepContext& context, int64_t batch, int64_t row, int64_t column, size_t thread) const {
    const TensorView& a = context.inputs[0];
    const TensorView& b = context.inputs[1];
    const int64_t depth = last_size(a);
    const int64_t rows = std::min(kSide, rows_ - row);
    const int64_t columns = std::min(kSide, columns_ - column);
    const PlaneStrides b_strides{b.strides[b.rank - 2], b.strides[b.rank - 1]};
    const Dims position = batches_.locate(batch);
    const float* left = a.as<const float>() + batches_.offset(0, position) + row * depth;
    const float* right = b.as<const float>() + batches_.offset(1, position) + column * b_strides.column;
    float* packed = right_.in(context, thread);
    float* part = part_.in(context, thread);
    double* totals = totals_.in(context, thread);
    std::fill_n(packed, kProductPart * kSide, 0.0F);
    std::fill_n(totals, rows * kSide, 0.0);
    for (int64_t done = 0; done < depth; done += kProductPart) {
      const int64_t terms = std::min(kProductPart, depth - done);
      copy_plane(sizeof(float), terms, columns, right + done * b_strides.row, b_strides, packed, {kSide, 1});
      loops_.multiply({rows, columns, terms, left + done, depth, 1, packed, kSide, part, kSide, nullptr});
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t j = 0; j < columns; ++j) totals[i * kSide + j] += part[i * kSide + j];
      }
    }
    const float* bias = context.inputs.size() > 2 ? context.inputs[2].as<const float>() + column : nullptr;
    for (int64_t i = 0; i < rows; ++i) {
      float* to = context.outputs[0].as<float>() + (batch * rows_ + row + i) * columns_ + column;
      for (int64_t j = 0; j < columns; ++j)
        to[j] = static_cast<float>(totals[i * kSide + j] + (bias != nullptr ? bias[j] : 0));
    }
  }

  const FloatLoops& loops_ = float_loops();
  IndexSpace batches_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  ScratchPlan::Array<float> right_;
  ScratchPlan::Array<float> part_;
  ScratchPlan::Array<double> totals_;
};

}  // namespace

std::unique_ptr<Step> make_long_product() { return std::make_unique<LongProductKernel>(); }

}  // namespace xg::runtime
