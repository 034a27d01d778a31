// Matrix products and convolutions in float64, which XNNPACK lacks.

#include <algorithm>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/simd/double_loops.h"
#include "runtime/kernels/support/index_space.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {
namespace {

// Computes a square block of results at a time, from packed copies of a few of its terms, so any strides will do.
class DoubleProductKernel final : public Step {
 public:
  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 2, 2));
    const TensorView& a = context.inputs[0];
    const TensorView& b = context.inputs[1];
    const TensorView& output = context.outputs[0];
    XG_TRY(expect(context, fit(a, b, output),
                  "a float64 product takes [..., M, K...] and [..., N, K...], and gives [..., M, N]"));
    operations_ = 0;
    if (output.elements() == 0) return size_t{0};
    row_axis_ = output.rank - 2;
    std::vector<Dims> term_strides(2);
    for (const size_t side : {kLeft, kRight}) {
      const TensorView& input = context.inputs[side];
      std::copy(input.strides.begin() + row_axis_ + 1, input.strides.begin() + input.rank, term_strides[side].begin());
    }
    terms_ = IndexSpace(a.shape().subspan(row_axis_ + 1), std::move(term_strides), kLeft);
    batch_ = IndexSpace(output.shape().first(row_axis_), {a.strides, b.strides, output.strides}, kOutput);
    operations_ = 2 * static_cast<double>(output.elements()) * static_cast<double>(terms_.count());
    ScratchPlan plan;
    workspaces_ = plan.add<Workspace>(context.threads, 1);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const TensorView& output = context.outputs[0];
    const int64_t down = (output.sizes[row_axis_] + kBlock - 1) / kBlock;
    const int64_t across = (last_size(output) + kBlock - 1) / kBlock;
    const int64_t blocks = batch_.count() * down * across;
    const double cycles = operations_ / 4 / static_cast<double>(blocks) + 100;
    parallel_for(context, blocks, cycles, [&](int64_t begin, int64_t end, size_t thread) {
      for (int64_t block = begin; block < end; ++block) {
        multiply(context, batch_.locate(block / across / down), block / across % down * kBlock, block % across * kBlock,
                 *workspaces_.in(context, thread));
      }
    });
    return {};
  }

  double operations() const override { return operations_; }

 private:
  enum Operand : uint8_t { kLeft, kRight, kOutput };
  static constexpr int64_t kBlock = 96;
  static constexpr int64_t kTerms = 128;

  struct Workspace {
    double left[kBlock * kTerms];
    double right[kBlock * kTerms];
    double sums[kBlock * kBlock];
    int64_t offsets[2][kTerms];
  };

  static bool fit(const TensorView& a, const TensorView& b, const TensorView& output) {
    const int rows = output.rank - 2;
    const auto is_f64 = [](const TensorView& view) { return view.dtype == DType::kF64; };
    return is_f64(a) && is_f64(b) && is_f64(output) && rows >= 0 && a.rank > rows && b.rank == a.rank &&
           same(a.shape().first(rows + 1), leading_shape(output)) && b.sizes[rows] == last_size(output) &&
           same(a.shape().first(rows), b.shape().first(rows)) &&
           same(a.shape().subspan(rows + 1), b.shape().subspan(rows + 1));
  }

  // Into panels [terms, kWidth], the last of which is filled up with zeros.
  template <int64_t kWidth>
  static void pack(const double* from, int64_t lines, int64_t stride, std::span<const int64_t> offsets, double* to) {
    for (int64_t first = 0; first < lines; first += kWidth) {
      const int64_t count = std::min(kWidth, lines - first);
      if (count < kWidth) std::fill_n(to, kWidth * offsets.size(), 0);
      for (const int64_t offset : offsets) {
        for (int64_t i = 0; i < count; ++i) to[i] = from[(first + i) * stride + offset];
        to += kWidth;
      }
    }
  }

  void multiply(const StepContext& context, const Dims& item, int64_t top, int64_t left, Workspace& work) const {
    const TensorView& output = context.outputs[0];
    const int64_t rows = std::min(kBlock, output.sizes[row_axis_] - top);
    const int64_t columns = std::min(kBlock, last_size(output) - left);
    const int64_t width = round_up(columns, kDoubleTileColumns);
    std::fill_n(work.sums, round_up(rows, kDoubleTileRows) * width, 0);
    for (int64_t first = 0; first < terms_.count(); first += kTerms) {
      size_t depth = 0;
      terms_.for_each(first, std::min(first + kTerms, terms_.count()), [&](const Dims& term) {
        for (const size_t side : {kLeft, kRight}) work.offsets[side][depth] = terms_.offset(side, term);
        ++depth;
      });
      const auto stride = [&](Operand side) { return stride_of(context.inputs[side], row_axis_); };
      const auto start = [&](Operand side, int64_t line) {
        return context.inputs[side].as<const double>() + batch_.offset(side, item) + line * stride(side);
      };
      pack<kDoubleTileRows>(start(kLeft, top), rows, stride(kLeft), {work.offsets[kLeft], depth}, work.left);
      pack<kDoubleTileColumns>(start(kRight, left), columns, stride(kRight), {work.offsets[kRight], depth}, work.right);
      for (int64_t column = 0; column < columns; column += kDoubleTileColumns) {
        for (int64_t row = 0; row < rows; row += kDoubleTileRows) {
          add_tile_(work.left + row * depth, work.right + column * depth, static_cast<int64_t>(depth),
                    std::min(kDoubleTileColumns, columns - column), work.sums + row * width + column, width);
        }
      }
    }
    const int64_t down = stride_of(output, row_axis_);
    const int64_t across = last_stride(output);
    double* to = output.as<double>() + batch_.offset(kOutput, item) + top * down + left * across;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < columns; ++i) to[row * down + i * across] = work.sums[row * width + i];
    }
  }

  DoubleTileLoop add_tile_ = double_tile_loop();
  int row_axis_ = 0;
  double operations_ = 0;
  IndexSpace batch_;
  IndexSpace terms_;
  ScratchPlan::Array<Workspace> workspaces_;
};

}  // namespace

std::unique_ptr<Step> make_double_product() { return std::make_unique<DoubleProductKernel>(); }

}  // namespace xg::runtime
