#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/reduction.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {
namespace {

using fb::ReduceOp;

// Whether `value` takes over from `best`: the first NaN wins, and otherwise the first extreme.
template <typename T>
bool improves(T value, T best, bool largest) {
  return !(largest ? value <= best : value >= best) && !std::isnan(best);
}

// Combines partial results pairwise, like the carries of a binary counter, so that a long float sum stays accurate.
class Cascade {
 public:
  Cascade(Slot* levels, MapLoop combine, int64_t length, size_t width)
      : levels_(levels), combine_(combine), length_(length), width_(width) {}

  static int64_t levels_for(int64_t parts) { return std::bit_width(static_cast<uint64_t>(parts)) + 1; }

  // Where the next partial result goes, before push().
  void* next() const { return levels_[depth_].bytes; }

  void push() {
    ++depth_;
    for (uint64_t carries = pushed_++; carries % 2 == 1; carries /= 2) merge();
  }

  void finish(void* result) {
    while (depth_ > 1) merge();
    std::memcpy(result, levels_[0].bytes, length_ * width_);
  }

 private:
  void merge() {
    --depth_;
    combine_(levels_[depth_ - 1].bytes, levels_[depth_ - 1].bytes, levels_[depth_].bytes, nullptr, length_);
  }

  Slot* levels_;
  MapLoop combine_;
  int64_t length_;
  size_t width_;
  int depth_ = 0;
  uint64_t pushed_ = 0;
};

// Produces one block of results at a time: either all of them together, term by term, or each from its own terms.
class ReduceKernel final : public Step {
 public:
  explicit ReduceKernel(ReduceOp op) : op_(op), finds_index_(op == ReduceOp::ArgMax || op == ReduceOp::ArgMin) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 1, 1));
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    XG_TRY(expect(context, op_ <= ReduceOp::MAX, "the reduction is unknown"));
    XG_TRY(expect(context,
                  output.rank <= input.rank && same(input.shape().first(output.rank), output.shape()) &&
                      !is_half(input.dtype) && output.dtype == (finds_index_ ? DType::kI64 : input.dtype),
                  "a reduction drops trailing axes, and keeps the dtype unless it gives int64 indices"));
    if (output.elements() == 0) return size_t{0};
    if (input.elements() == 0 && op_ > ReduceOp::Product) {
      return failure(Code::kInvalidArgument, "cannot find the extreme of no elements");
    }

    const Dims strides = input.elements() == 0 ? Dims{} : input.strides;
    Dims reduced_strides{};
    std::copy(strides.begin() + output.rank, strides.end(), reduced_strides.begin());
    kept_ = IndexSpace(output.shape(), {strides, output.strides}, kInput);
    reduced_ = IndexSpace(input.shape().subspan(output.rank), {reduced_strides},
                          finds_index_ ? IndexSpace::kKeepOrder : static_cast<int>(kInput));
    across_ = vectorize_across(kept_, reduced_);
    // A block of long reductions would be too much work for one thread.
    const int64_t block = across_ ? kBlockElements : kBlockElements * 16 / std::max<int64_t>(reduced_.count(), 16);
    results_ = Blocks(kept_, std::max<int64_t>(block, 1));
    terms_ = Blocks(reduced_);
    input_ = BlockLayout(across_ ? results_ : terms_, kInput, input.dtype);
    input_starts_ = BlockLayout(results_, kInput, input.dtype);
    output_ = BlockLayout(results_, kOutput, output.dtype);

    lane_ = lane_type(input.dtype);
    combine_ = map_loop(combining_op(op_), lane_);
    fold_ = fold_loop(combining_op(op_), lane_);
    divide_ = map_loop(fb::MapOp::Divide, lane_);
    ScratchPlan plan;
    slots_ = plan.add<Slot>(context.threads, kCascade + Cascade::levels_for(reduced_.count()));
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const IndexSpace& starts = results_.starts();
    const double cycles = static_cast<double>(results_.longest()) * (static_cast<double>(reduced_.count()) / 4 + 4);
    parallel_for(context, starts.count(), cycles, [&](int64_t begin, int64_t end, size_t thread) {
      Slot* slots = slots_.in(context, thread);
      starts.for_each(begin, end, [&](const Dims& position) {
        const int64_t count = results_.length(position);
        reduce_block(context.inputs[0], starts.offset(kInput, position), count, slots);
        output_.write(slots[kResult].bytes, count, element(context.outputs[0], starts.offset(kOutput, position)),
                      slots[kSpare]);
      });
    });
    return {};
  }

 private:
  enum Operand : uint8_t { kInput, kOutput };
  enum SlotUse : uint8_t { kResult, kTerm, kSpare, kOther, kCascade };
  static constexpr int64_t kTermsPerPart = 32;

  void fill(Slot& slot, int64_t number, int64_t count) const {
    with_lane(lane_, [&]<typename T>(T) { std::fill_n(slot.as<T>(), count, static_cast<T>(number)); });
  }

  void reduce_block(const TensorView& input, int64_t start, int64_t count, Slot* slots) const {
    if (reduced_.count() == 0) {
      fill(slots[kResult], op_ == ReduceOp::Product ? 1 : 0, count);
    } else if (across_ && finds_index_) {
      with_lane(lane_, [&]<typename T>(T) { find_across<T>(input, start, count, slots); });
    } else if (across_) {
      combine_across(input, start, count, slots);
    } else {
      auto* starts = slots[kOther].as<int64_t>();
      input_starts_.list_offsets(start, count, starts);
      for (int64_t i = 0; i < count; ++i) {
        if (finds_index_) {
          slots[kResult].as<int64_t>()[i] =
              with_lane(lane_, [&]<typename T>(T) { return find<T>(input, starts[i], slots); });
        } else {
          combine_along(input, starts[i], slots[kResult].bytes + i * size_of(lane_), slots);
        }
      }
    }
    if (op_ == ReduceOp::Mean) {
      fill(slots[kOther], reduced_.count(), count);
      divide_(slots[kResult].bytes, slots[kResult].bytes, slots[kOther].bytes, nullptr, count);
    }
  }

  const void* read(const TensorView& input, int64_t offset, int64_t count, Slot* slots) const {
    return input_.read(element(input, offset), count, slots[kTerm], slots[kSpare]);
  }

  void combine_across(const TensorView& input, int64_t start, int64_t count, Slot* slots) const {
    Cascade cascade(slots + kCascade, combine_, count, size_of(lane_));
    int64_t terms = 0;
    reduced_.for_each(0, reduced_.count(), [&](const Dims& position) {
      const void* values = read(input, start + reduced_.offset(kInput, position), count, slots);
      if (terms % kTermsPerPart == 0) {
        std::memcpy(cascade.next(), values, count * size_of(lane_));
      } else {
        combine_(cascade.next(), cascade.next(), values, nullptr, count);
      }
      if (++terms % kTermsPerPart == 0) cascade.push();
    });
    if (terms % kTermsPerPart != 0) cascade.push();
    cascade.finish(slots[kResult].bytes);
  }

  void combine_along(const TensorView& input, int64_t start, void* result, Slot* slots) const {
    const IndexSpace& starts = terms_.starts();
    if (starts.count() == 1) {
      fold_(result, read(input, start, terms_.longest(), slots), nullptr, nullptr, terms_.longest());
      return;
    }
    Cascade cascade(slots + kCascade, combine_, 1, size_of(lane_));
    starts.for_each(0, starts.count(), [&](const Dims& position) {
      const int64_t count = terms_.length(position);
      fold_(cascade.next(), read(input, start + starts.offset(kInput, position), count, slots), nullptr, nullptr,
            count);
      cascade.push();
    });
    cascade.finish(result);
  }

  template <typename T>
  void find_across(const TensorView& input, int64_t start, int64_t count, Slot* slots) const {
    T* best = slots[kOther].as<T>();
    auto* found = slots[kResult].as<int64_t>();
    const bool largest = op_ == ReduceOp::ArgMax;
    int64_t index = 0;
    reduced_.for_each(0, reduced_.count(), [&](const Dims& position) {
      const T* values = static_cast<const T*>(read(input, start + reduced_.offset(kInput, position), count, slots));
      for (int64_t i = 0; i < count; ++i) {
        if (index != 0 && !improves(values[i], best[i], largest)) continue;
        best[i] = values[i];
        found[i] = index;
      }
      ++index;
    });
  }

  // Searches only those blocks whose extreme is the best so far.
  template <typename T>
  int64_t find(const TensorView& input, int64_t start, Slot* slots) const {
    const IndexSpace& starts = terms_.starts();
    T best{};
    int64_t found = 0;
    int64_t index = 0;
    starts.for_each(0, starts.count(), [&](const Dims& position) {
      const int64_t count = terms_.length(position);
      const T* values = static_cast<const T*>(read(input, start + starts.offset(kInput, position), count, slots));
      T extreme{};
      fold_(&extreme, values, nullptr, nullptr, count);
      if (index == 0 || improves(extreme, best, op_ == ReduceOp::ArgMax)) {
        best = extreme;
        found =
            index + (std::find_if(values, values + count, [&](T x) { return x == best || std::isnan(x); }) - values);
      }
      index += count;
    });
    return found;
  }

  ReduceOp op_;
  bool finds_index_;
  bool across_ = false;
  DType lane_ = DType::kF32;
  IndexSpace kept_;
  IndexSpace reduced_;
  Blocks results_;
  Blocks terms_;
  BlockLayout input_;
  BlockLayout input_starts_;
  BlockLayout output_;
  MapLoop combine_ = nullptr;
  MapLoop fold_ = nullptr;
  MapLoop divide_ = nullptr;
  ScratchPlan::Array<Slot> slots_;
};

}  // namespace

std::unique_ptr<Step> make_reduce(const fb::Reduce& reduce) { return std::make_unique<ReduceKernel>(reduce.op()); }
std::unique_ptr<Step> make_mean() { return std::make_unique<ReduceKernel>(ReduceOp::Mean); }

}  // namespace xg::runtime
