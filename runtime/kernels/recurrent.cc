#include <algorithm>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/simd/recurrent_loops.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

class RecurrentKernel final : public Step {
 public:
  explicit RecurrentKernel(fb::Cell cell) : cell_(cell) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect(context, cell_ <= fb::Cell::MAX, "the cell is unknown"));
    const size_t count = cell_ == fb::Cell::Gru ? 4 : 3;
    XG_TRY(expect_counts(context, count, count));
    const std::span<const TensorView> in = context.inputs;
    const TensorView& output = context.outputs[0];
    XG_TRY(
        expect(context,
               std::all_of(in.begin(), in.end(), is_f32) && is_f32(output) && output.rank == 3 && in[kGates].rank == 3,
               "a recurrent layer takes and gives float32 [T, B, ...]"));
    if (output.elements() == 0) return size_t{0};
    const int64_t batch = output.sizes[1];
    const int64_t width = output.sizes[2];
    const int64_t gates = gate_count(cell_);
    const int64_t steps = output.sizes[0] - state_parts();
    XG_TRY(expect(context,
                  has_shape(in[kGates], {steps, batch, gates * width}) && last_stride(in[kGates]) == 1 &&
                      has_shape(in[kWeight], {ceil_div(width, kRecurrentBlock), width, gates, kRecurrentBlock}) &&
                      has_shape(in[kState], {state_parts(), batch, width}) && in[kWeight].is_dense() &&
                      output.is_dense() && (count <= kBias || (has_shape(in[kBias], {width}) && in[kBias].is_dense())),
                  "the shapes or strides do not fit a recurrent layer"));
    operations_ = 2 * static_cast<double>(in[kGates].elements()) * static_cast<double>(width);
    return size_t{0};
  }

  Status run(const StepContext& context) override {
    const TensorView& gates = context.inputs[kGates];
    const TensorView& state = context.inputs[kState];
    const int64_t steps = gates.sizes[0];
    const int64_t rows = state.sizes[1];
    const int64_t width = state.sizes[2];
    const auto slab = [&](int64_t index) { return context.outputs[0].as<float>() + index * rows * width; };
    for (int64_t part = 0; part < state_parts(); ++part) {
      copy_plane(sizeof(float), rows, width, element(state, part * stride_of(state, 0)),
                 {stride_of(state, 1), stride_of(state, 2)}, slab(steps + part), {width, 1});
    }
    RecurrentStep step = {.rows = rows,
                          .width = width,
                          .gates_stride = stride_of(gates, 1),
                          .weights = context.inputs[kWeight].as<const float>(),
                          .bias = context.inputs.size() > kBias ? context.inputs[kBias].as<const float>() : nullptr,
                          .hidden = slab(steps),
                          .memory = slab(steps + 1)};
    const RecurrentLoop advance = recurrent_loop(cell_);
    const auto cycles = static_cast<double>(gate_count(cell_) * width * (rows + 1));
    for (int64_t time = 0; time < steps; ++time) {
      step.gates = gates.as<const float>() + time * stride_of(gates, 0);
      step.next_hidden = slab(time);
      // To and fro, so that the weights that were read last, and are still in the cache, are read first.
      parallel_for(context, ceil_div(width, kRecurrentBlock), cycles, [&](int64_t begin, int64_t end, size_t) {
        for (int64_t block = begin; block < end; ++block)
          advance(step, time % 2 == 0 ? block : begin + end - 1 - block);
      });
      step.hidden = step.next_hidden;
    }
    if (steps > 0) std::copy_n(step.hidden, rows * width, slab(steps));
    return {};
  }

  double operations() const override { return operations_; }

 private:
  enum Operand : uint8_t { kGates, kWeight, kState, kBias };

  int64_t state_parts() const { return cell_ == fb::Cell::Lstm ? 2 : 1; }

  fb::Cell cell_;
  double operations_ = 0;
};

}  // namespace

std::unique_ptr<Step> make_recurrent(const fb::Recurrent& recurrent) {
  return std::make_unique<RecurrentKernel>(recurrent.cell());
}

}  // namespace xg::runtime
