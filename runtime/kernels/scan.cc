#include <cmath>
#include <cstring>
#include <type_traits>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/reduction.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {
namespace {

using fb::ReduceOp;

template <typename T>
T combine(ReduceOp op, T total, T value) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (op == ReduceOp::Sum) return static_cast<T>(static_cast<Wrapping>(total) + static_cast<Wrapping>(value));
  if (op == ReduceOp::Product) return static_cast<T>(static_cast<Wrapping>(total) * static_cast<Wrapping>(value));
  return std::isnan(value) || (op == ReduceOp::Maximum ? value > total : value < total) ? value : total;
}

// Running totals are kept in 64 bits, as PyTorch keeps them.
class ScanKernel final : public Step {
 public:
  explicit ScanKernel(ReduceOp op) : op_(op) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 1, 1));
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    XG_TRY(expect(context, op_ <= ReduceOp::Minimum && op_ != ReduceOp::Mean, "the scan's operation is unknown"));
    XG_TRY(expect(context, input.rank >= 1 && same(input.shape(), output.shape()) && input.dtype == output.dtype,
                  "a scan keeps the shape and the dtype, and needs an axis"));
    if (output.elements() == 0) return size_t{0};

    lines_ = IndexSpace(leading_shape(input), {input.strides, output.strides}, kInput);
    across_ = vectorize_across(lines_, IndexSpace(input.shape().last(1), {Dims{last_stride(input)}}, kInput));
    blocks_ = Blocks(lines_, across_ ? kBlockElements : 1);
    input_ = across_ ? BlockLayout(blocks_, kInput, input.dtype) : BlockLayout(last_stride(input), input.dtype);
    output_ = across_ ? BlockLayout(blocks_, kOutput, input.dtype) : BlockLayout(last_stride(output), input.dtype);
    const DType wide = is_float(input.dtype) ? DType::kF64 : DType::kI64;
    widen_ = convert_loop(lane_type(input.dtype), wide);
    narrow_ = convert_loop(wide, lane_type(input.dtype));
    combine_ = map_loop(combining_op(op_), wide);
    ScratchPlan plan;
    slots_ = plan.add<Slot>(context.threads, kSlots);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const IndexSpace& starts = blocks_.starts();
    const auto cycles = static_cast<double>(blocks_.longest() * last_size(context.inputs[0])) * 2;
    parallel_for(context, starts.count(), cycles, [&](int64_t begin, int64_t end, size_t thread) {
      starts.for_each(begin, end, [&](const Dims& position) { scan(context, position, slots_.in(context, thread)); });
    });
    return {};
  }

 private:
  enum Operand : uint8_t { kInput, kOutput };
  enum SlotUse : uint8_t { kTotals, kWide, kLanes, kSpare, kSlots };

  // Continues from the last total of the block before, if there is one.
  template <typename T>
  void scan_along(const void* values, int64_t count, bool first, Slot& totals) const {
    T* out = totals.as<T>();
    const T* in = static_cast<const T*>(values);
    out[0] = first ? in[0] : combine(op_, out[kBlockElements - 1], in[0]);
    for (int64_t i = 1; i < count; ++i) out[i] = combine(op_, out[i - 1], in[i]);
  }

  void scan(const StepContext& context, const Dims& position, Slot* slots) const {
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    const int64_t from = blocks_.starts().offset(kInput, position);
    const int64_t to = blocks_.starts().offset(kOutput, position);
    const int64_t from_stride = last_stride(input);
    const int64_t to_stride = last_stride(output);
    const auto converted = [](MapLoop loop, const void* values, int64_t count, Slot& slot) -> const void* {
      if (loop == nullptr) return values;
      loop(slot.bytes, values, nullptr, nullptr, count);
      return slot.bytes;
    };
    for (int64_t done = 0; done < last_size(input); done += across_ ? 1 : kBlockElements) {
      const int64_t count = across_ ? blocks_.length(position) : std::min(kBlockElements, last_size(input) - done);
      const void* values = input_.read(element(input, from + done * from_stride), count, slots[kLanes], slots[kSpare]);
      values = converted(widen_, values, count, slots[kWide]);
      if (across_ && done == 0) {
        std::memcpy(slots[kTotals].bytes, values, count * sizeof(int64_t));
      } else if (across_) {
        combine_(slots[kTotals].bytes, slots[kTotals].bytes, values, nullptr, count);
      } else if (is_float(input.dtype)) {
        scan_along<double>(values, count, done == 0, slots[kTotals]);
      } else {
        scan_along<int64_t>(values, count, done == 0, slots[kTotals]);
      }
      output_.write(converted(narrow_, slots[kTotals].bytes, count, slots[kLanes]), count,
                    element(output, to + done * to_stride), slots[kSpare]);
    }
  }

  ReduceOp op_;
  bool across_ = false;
  IndexSpace lines_;
  Blocks blocks_;
  BlockLayout input_;
  BlockLayout output_;
  MapLoop widen_ = nullptr;
  MapLoop narrow_ = nullptr;
  MapLoop combine_ = nullptr;
  ScratchPlan::Array<Slot> slots_;
};

}  // namespace

std::unique_ptr<Step> make_scan(const fb::Scan& scan) { return std::make_unique<ScanKernel>(scan.op()); }

}  // namespace xg::runtime
