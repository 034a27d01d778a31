// Gather and Scatter. Where the index stays the same along an axis, they move whole rows.

#include <cstring>
#include <optional>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/support/blocks.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"
#include "runtime/kernels/support/strided_copy.h"
#include "runtime/paged_table.h"

namespace xg::runtime {
namespace {

// The table is what the index points into; the list has one element for each index.
enum Operand : uint8_t { kTable, kList, kIndex };

bool is_index(const TensorView& view) { return view.dtype == DType::kI32 || view.dtype == DType::kI64; }

int64_t index_at(const TensorView& index, int64_t offset) {
  return index.dtype == DType::kI64 ? index.as<const int64_t>()[offset] : index.as<const int32_t>()[offset];
}

// Checks every index before anything is moved.
class IndexCheck {
 public:
  IndexCheck() = default;
  IndexCheck(const TensorView& index, int64_t limit)
      : lines_(IndexSpace::distinct(index.shape(), index.strides)),
        length_(lines_.inner_size()),
        stride_(lines_.inner_stride(0)),
        limit_(limit) {
    lines_.drop_inner();
  }

  Status run(const TensorView& index) const {
    const auto outside = find(index, [&](int64_t value) { return value < 0 || value >= limit_; });
    return outside ? failure(Code::kInvalidArgument, "index ", *outside, " is outside [0, ", limit_, ")") : Status();
  }

  // The first index that passes the test.
  template <typename Test>
  std::optional<int64_t> find(const TensorView& index, const Test& test) const {
    int64_t value = 0;
    bool found = false;
    lines_.for_each(0, lines_.count(), [&](const Dims& position) {
      const int64_t start = lines_.offset(0, position);
      for (int64_t i = 0; i < length_ && !found; ++i) found = test(value = index_at(index, start + i * stride_));
    });
    return found ? std::optional(value) : std::nullopt;
  }

 private:
  IndexSpace lines_;
  int64_t length_ = 0;
  int64_t stride_ = 0;
  int64_t limit_ = 0;
};

// The innermost axis of a space, taken out of it.
struct Line {
  int64_t length = 1;
  std::array<int64_t, 3> strides{};
};

Line take_line(IndexSpace& space) {
  const Line line{space.inner_size(),
                  {space.inner_stride(kTable), space.inner_stride(kList), space.inner_stride(kIndex)}};
  space.drop_inner();
  return line;
}

class GatherKernel final : public Step {
 public:
  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 2, 2));
    const TensorView& table = context.inputs[0];
    const TensorView& index = context.inputs[1];
    const TensorView& output = context.outputs[0];
    XG_TRY(expect(context,
                  table.rank >= 1 && table.dtype == output.dtype && is_index(index) &&
                      same(leading_shape(table), output.shape()) && same(index.shape(), output.shape()),
                  "a gather takes data [..., L] and an integer index [...], and gives [...]"));
    check_ = IndexCheck(index, last_size(table));
    if (last_size(table) == 0) return size_t{0};  // Every index is outside.
    lines_ = IndexSpace(output.shape(), {table.strides, output.strides, index.strides}, kList);
    line_ = take_line(lines_);
    return size_t{0};
  }

  Status run(const StepContext& context) override {
    XG_TRY(check_.run(context.inputs[1]));
    if (context.inputs[0].paged != nullptr) XG_TRY(fetch_rows(context.inputs[0], context.inputs[1]));
    with_width(size_of(context.outputs[0].dtype), [&]<typename T>(T) { move<T>(context); });
    return {};
  }

  int64_t most_touched(const StepContext& context, size_t /*operand*/) const override {
    return context.outputs[0].elements();
  }

 private:
  Status fetch_rows(const TensorView& table, const TensorView& index) const {
    int64_t first = 0;  // Of row 0.
    int64_t last = 0;
    for (int axis = 0; axis < table.rank - 1; ++axis) {
      const int64_t reach = stride_of(table, axis) * (table.sizes[axis] - 1);
      (reach < 0 ? first : last) += reach;
    }
    const auto fetch = [&](int64_t from, int64_t to) {
      return table.paged->fetch(element(table, from), (to + 1 - from) * size_of(table.dtype));
    };
    const int64_t step = last_stride(table);
    const int64_t span = step * (last_size(table) - 1);
    if (last - first >= std::abs(step))
      return fetch(first + std::min<int64_t>(span, 0), last + std::max<int64_t>(span, 0));
    Status status;
    check_.find(index, [&](int64_t row) { return !(status = fetch(first + row * step, last + row * step)).ok(); });
    return status;
  }

  template <typename T>
  void move(const StepContext& context) const {
    const TensorView& index = context.inputs[1];
    const int64_t step = last_stride(context.inputs[0]);
    const Line line = line_;
    const double cycles = static_cast<double>(line.length) * (line.strides[kIndex] == 0 ? 0.25 : 2) + 20;
    parallel_for(context, lines_.count(), cycles, [&](int64_t begin, int64_t end, size_t) {
      lines_.for_each(begin, end, [&](const Dims& position) {
        const T* from = context.inputs[0].as<const T>() + lines_.offset(kTable, position);
        T* to = context.outputs[0].as<T>() + lines_.offset(kList, position);
        const int64_t first = lines_.offset(kIndex, position);
        if (line.strides[kIndex] == 0) {
          copy_line(sizeof(T), line.length, from + index_at(index, first) * step, line.strides[kTable], to,
                    line.strides[kList]);
          return;
        }
        for (int64_t i = 0; i < line.length; ++i) {
          const int64_t chosen = index_at(index, first + i * line.strides[kIndex]);
          std::memcpy(to + i * line.strides[kList], from + i * line.strides[kTable] + chosen * step, sizeof(T));
        }
      });
    });
  }

  IndexCheck check_;
  IndexSpace lines_;
  Line line_;
};

class ScatterKernel final : public Step {
 public:
  explicit ScatterKernel(fb::ScatterMode mode) : mode_(mode) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 2, 2));
    const TensorView& index = context.inputs[0];
    const TensorView& updates = context.inputs[1];
    const TensorView& output = context.outputs[0];
    XG_TRY(expect(context, mode_ <= fb::ScatterMode::MAX, "the scatter's mode is unknown"));
    XG_TRY(expect(context,
                  output.rank >= 1 && index.rank >= 1 && updates.dtype == output.dtype && is_index(index) &&
                      same(index.shape(), updates.shape()) && same(leading_shape(index), leading_shape(output)),
                  "a scatter takes an integer index and updates, both [..., N], and writes to [..., L]"));
    // An empty output is never run, so this cannot wait.
    if (last_size(output) == 0 && index.elements() > 0) {
      return failure(Code::kInvalidArgument, "cannot scatter into an axis of length 0");
    }
    check_ = IndexCheck(index, last_size(output));
    if (index.elements() == 0) return size_t{0};
    rows_ = IndexSpace(leading_shape(output), {output.strides, updates.strides, index.strides}, kTable);
    row_ = rows_.inner_stride(kIndex) == 0 ? take_line(rows_) : Line();
    if (mode_ == fb::ScatterMode::Replace) return size_t{0};

    constexpr std::array kOps{fb::MapOp::Add, fb::MapOp::Multiply, fb::MapOp::Minimum, fb::MapOp::Maximum};
    combine_ = map_loop(kOps[static_cast<size_t>(mode_) - 1], lane_type(output.dtype));
    table_layout_ = BlockLayout(row_.strides[kTable], output.dtype);
    list_layout_ = BlockLayout(row_.strides[kList], output.dtype);
    ScratchPlan plan;
    slots_ = plan.add<Slot>(context.threads, 3);
    return plan.bytes();
  }

  int64_t most_touched(const StepContext& context, size_t /*operand*/) const override {
    return context.inputs[1].elements();
  }

  Status run(const StepContext& context) override {
    const TensorView& index = context.inputs[0];
    const TensorView& updates = context.inputs[1];
    const TensorView& output = context.outputs[0];
    if (index.elements() == 0) return {};
    XG_TRY(check_.run(index));
    const int64_t count = last_size(index);
    const Line steps{count, {last_stride(output), last_stride(updates), last_stride(index)}};
    const double cycles = static_cast<double>(count) * (static_cast<double>(row_.length) / 4 + 15);
    parallel_for(context, rows_.count(), cycles, [&](int64_t begin, int64_t end, size_t thread) {
      rows_.for_each(begin, end, [&](const Dims& position) {
        const int64_t table = rows_.offset(kTable, position);
        const int64_t list = rows_.offset(kList, position);
        const int64_t first = rows_.offset(kIndex, position);
        for (int64_t j = 0; j < count; ++j) {
          const int64_t chosen = index_at(index, first + j * steps.strides[kIndex]);
          update_row(context, list + j * steps.strides[kList], table + chosen * steps.strides[kTable], thread);
        }
      });
    });
    return {};
  }

 private:
  void update_row(const StepContext& context, int64_t from, int64_t to, size_t thread) const {
    const TensorView& updates = context.inputs[1];
    const TensorView& output = context.outputs[0];
    if (combine_ == nullptr) {
      copy_line(size_of(output.dtype), row_.length, element(updates, from), row_.strides[kList], element(output, to),
                row_.strides[kTable]);
      return;
    }
    Slot* slots = slots_.in(context, thread);
    for (int64_t done = 0; done < row_.length; done += kBlockElements) {
      const int64_t count = std::min(kBlockElements, row_.length - done);
      std::byte* target = element(output, to + done * row_.strides[kTable]);
      const void* old = table_layout_.read(target, count, slots[0], slots[2]);
      const void* update =
          list_layout_.read(element(updates, from + done * row_.strides[kList]), count, slots[1], slots[2]);
      combine_(slots[0].bytes, old, update, nullptr, count);
      table_layout_.write(slots[0].bytes, count, target, slots[2]);
    }
  }

  fb::ScatterMode mode_;
  IndexCheck check_;
  IndexSpace rows_;
  Line row_;
  MapLoop combine_ = nullptr;
  BlockLayout table_layout_;
  BlockLayout list_layout_;
  ScratchPlan::Array<Slot> slots_;
};

}  // namespace

std::unique_ptr<Step> make_gather() { return std::make_unique<GatherKernel>(); }
std::unique_ptr<Step> make_scatter(const fb::Scatter& scatter) {
  return std::make_unique<ScatterKernel>(scatter.mode());
}

}  // namespace xg::runtime
