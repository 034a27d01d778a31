#include <cstdlib>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/support/index_space.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

// Copies tile by tile. A tile's columns run along the output's memory, and its rows along the input's if that differs.
class CopyKernel final : public Step {
 public:
  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 1, 1));
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    XG_TRY(expect(context, input.dtype == output.dtype && same(input.shape(), output.shape()),
                  "a copy keeps the shape and the dtype"));

    planes_ = IndexSpace(output.shape(), {input.strides, output.strides}, kOutput);
    columns_ = planes_.inner_size();
    from_.column = planes_.inner_stride(kInput);
    to_.column = planes_.inner_stride(kOutput);
    planes_.drop_inner();
    bool transposes = false;
    for (int axis = 0; axis < planes_.rank() && std::abs(from_.column) > 1 && !transposes; ++axis) {
      transposes = planes_.stride(kInput, axis) == 1;
      if (transposes) planes_.move_inside(axis);
    }
    rows_ = planes_.inner_size();
    from_.row = planes_.inner_stride(kInput);
    to_.row = planes_.inner_stride(kOutput);

    const int64_t widest = transposes ? std::max(kTransposeSide, kTileElements / rows_) : kTileElements;
    tile_columns_ = std::clamp<int64_t>(columns_, 1, widest);
    tile_rows_ = kTileElements / tile_columns_;
    planes_.tile_inner(tile_rows_);
    return size_t{0};
  }

  Status run(const StepContext& context) override {
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    const int64_t across = ceil_div(columns_, tile_columns_);
    const auto tile_cycles = static_cast<double>(std::min(rows_, tile_rows_) * tile_columns_) / 2;
    parallel_for(context, planes_.count() * across, tile_cycles, [&](int64_t begin, int64_t end, size_t) {
      for (int64_t tile = begin; tile < end; ++tile) {
        const Dims position = planes_.locate(tile / across);
        const int64_t row = position[planes_.rank() - 1] * tile_rows_;
        const int64_t column = tile % across * tile_columns_;
        copy_plane(size_of(input.dtype), std::min(tile_rows_, rows_ - row), std::min(tile_columns_, columns_ - column),
                   element(input, planes_.offset(kInput, position) + column * from_.column), from_,
                   element(output, planes_.offset(kOutput, position) + column * to_.column), to_);
      }
    });
    return {};
  }

 private:
  enum Operand : uint8_t { kInput, kOutput };
  static constexpr int64_t kTileElements = 4096;
  static constexpr int64_t kTransposeSide = 64;

  IndexSpace planes_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
  PlaneStrides from_{};
  PlaneStrides to_{};
};

}  // namespace

std::unique_ptr<Step> make_copy() { return std::make_unique<CopyKernel>(); }

}  // namespace xg::runtime
