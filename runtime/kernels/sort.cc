#include <bit>
#include <cmath>
#include <type_traits>
#include <utility>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/support/blocks.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {
namespace {

// An integer that orders as the value does, with NaN last and both zeros alike.
template <typename T>
int64_t sort_key(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return INT64_MAX;
    const auto magnitude = std::bit_cast<int64_t>(std::abs(static_cast<double>(value)));
    return value < 0 ? -magnitude : magnitude;
  } else {
    return value;
  }
}

class SortKernel final : public Step {
 public:
  explicit SortKernel(bool descending) : descending_(descending) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 1, 1));
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    XG_TRY(expect(context,
                  input.rank >= 1 && output.rank >= 1 && same(leading_shape(input), leading_shape(output)) &&
                      last_size(output) <= last_size(input) && output.dtype == DType::kI64,
                  "a sort takes [..., L] and gives int64 [..., K], with K at most L"));
    if (output.elements() == 0) return size_t{0};
    lines_ = IndexSpace(leading_shape(input), {input.strides, output.strides}, kInput);
    input_ = BlockLayout(last_stride(input), input.dtype);
    ScratchPlan plan;
    slots_ = plan.add<Slot>(context.threads, 2);
    entries_ = plan.add<Entry>(context.threads, last_size(input));
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const TensorView& output = context.outputs[0];
    const int64_t length = last_size(context.inputs[0]);
    const int64_t wanted = last_size(output);
    const int64_t stride = last_stride(output);
    const auto cycles = static_cast<double>(length * 4 + wanted * 100);
    parallel_for(context, lines_.count(), cycles, [&](int64_t begin, int64_t end, size_t thread) {
      Entry* entries = entries_.in(context, thread);
      lines_.for_each(begin, end, [&](const Dims& position) {
        list(context.inputs[0], lines_.offset(kInput, position), entries, slots_.in(context, thread));
        // A heap is the faster way to find a few.
        if (wanted < length / 8) {
          std::partial_sort(entries, entries + wanted, entries + length);
        } else {
          std::sort(entries, entries + length);
        }
        int64_t* indices = output.as<int64_t>() + lines_.offset(kOutput, position);
        for (int64_t i = 0; i < wanted; ++i) indices[i * stride] = entries[i].second;
      });
    });
    return {};
  }

 private:
  enum Operand : uint8_t { kInput, kOutput };
  // A key and its index, which breaks ties and so makes any sort stable.
  using Entry = std::pair<int64_t, int64_t>;

  void list(const TensorView& input, int64_t start, Entry* entries, Slot* slots) const {
    const int64_t flip = descending_ ? -1 : 0;
    for (int64_t done = 0; done < last_size(input); done += kBlockElements) {
      const int64_t count = std::min(kBlockElements, last_size(input) - done);
      const void* values = input_.read(element(input, start + done * last_stride(input)), count, slots[0], slots[1]);
      with_lane(lane_type(input.dtype), [&]<typename T>(T) {
        for (int64_t i = 0; i < count; ++i)
          entries[done + i] = {sort_key(static_cast<const T*>(values)[i]) ^ flip, done + i};
      });
    }
  }

  bool descending_;
  IndexSpace lines_;
  BlockLayout input_;
  ScratchPlan::Array<Slot> slots_;
  ScratchPlan::Array<Entry> entries_;
};

}  // namespace

std::unique_ptr<Step> make_sort(const fb::Sort& sort) { return std::make_unique<SortKernel>(sort.descending()); }

}  // namespace xg::runtime
