#include "runtime/kernels/kernels.h"
#include "runtime/kernels/map_program.h"
#include "runtime/kernels/support/blocks.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

using Kind = MapOperation::Kind;

// Interprets the code one block at a time. What is the same in every block is computed once, before the first.
class MapKernel final : public Step {
 public:
  explicit MapKernel(const fb::Map& map) : map_(map) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 0, SIZE_MAX));
    for (const TensorView& input : context.inputs) {
      XG_TRY(expect(context, same(input.shape(), context.outputs[0].shape()), "a map's operands have one shape"));
    }
    XG_ASSIGN(const std::vector<MapOperation> operations, translate_map(map_, context));
    plan_blocks(operations, context);
    // A broadcast cuts blocks short, and their loops then read on into what another thread may be writing.
    const auto is_uncut = [&](const TensorView& input) {
      return input.strides == context.outputs[0].strides || input.strides == Dims{};
    };
    can_work_in_place_ =
        operations.back().kind == Kind::kLoop && std::all_of(context.inputs.begin(), context.inputs.end(), is_uncut);
    const int64_t slots = assign_slots();
    std::stable_partition(tasks_.begin(), tasks_.end(), [](const Task& task) { return task.repeats; });
    first_varying_ = std::count_if(tasks_.begin(), tasks_.end(), [](const Task& task) { return task.repeats; });

    ScratchPlan plan;
    slots_ = plan.add<Slot>(context.threads, slots);
    values_ = plan.add<const void*>(context.threads, static_cast<int64_t>(tasks_.size()));
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const double block_cycles = static_cast<double>(blocks_.longest()) * static_cast<double>(tasks_.size() + 2) / 6;
    parallel_for(context, blocks_.starts().count(), block_cycles,
                 [&](int64_t begin, int64_t end, size_t thread) { run_blocks(context, begin, end, thread); });
    return {};
  }

  bool can_work_in_place() const override { return can_work_in_place_; }

 private:
  static constexpr size_t kOutput = 0;  // In the index space.
  static constexpr uint32_t kSpareSlot = 0;

  struct Task {
    MapOperation operation;
    uint32_t index = 0;  // Of the operation, as others name it.
    uint32_t slot = 0;
    uint32_t operand = 0;  // In the index space, for a load or an iota.
    bool repeats = true;
    BlockLayout layout;
  };

  void plan_blocks(const std::vector<MapOperation>& operations, const StepContext& context) {
    const TensorView& output = context.outputs[0];
    std::vector<Dims> strides{output.strides};
    tasks_.clear();
    for (const MapOperation& operation : operations) {
      tasks_.push_back({.operation = operation,
                        .index = static_cast<uint32_t>(tasks_.size()),
                        .operand = static_cast<uint32_t>(strides.size())});
      if (operation.kind == Kind::kLoad) strides.push_back(context.inputs[operation.source].strides);
      if (operation.kind == Kind::kIota) strides.emplace_back()[operation.source] = 1;
    }
    blocks_ = Blocks(IndexSpace(output.shape(), std::move(strides), kOutput));
    output_ = BlockLayout(blocks_, kOutput, output.dtype);
    for (Task& task : tasks_) {
      const MapOperation& operation = task.operation;
      if (operation.kind == Kind::kLoad || operation.kind == Kind::kIota) {
        const DType dtype = operation.kind == Kind::kLoad ? context.inputs[operation.source].dtype : DType::kI64;
        task.layout = BlockLayout(blocks_, task.operand, dtype);
        task.repeats = blocks_.repeats(task.operand);
      }
      for (const uint32_t operand : operation.operands) {
        if (operand != MapOperation::kNone) task.repeats = task.repeats && tasks_[operand].repeats;
      }
    }
    // The last task runs for every block, so that it can write into the output.
    if (tasks_.back().operation.kind == Kind::kLoop) tasks_.back().repeats = false;
  }

  // A slot is used again after its last reader, unless its value must last for all blocks. Returns how many there are.
  int64_t assign_slots() {
    std::vector<uint32_t> last_reader(tasks_.size());
    for (const Task& task : tasks_) {
      for (const uint32_t operand : task.operation.operands) {
        if (operand != MapOperation::kNone) last_reader[operand] = task.index;
      }
    }
    uint32_t count = kSpareSlot + 1;
    std::vector<uint32_t> unused;
    for (Task& task : tasks_) {
      if (task.repeats || unused.empty()) {
        task.slot = count++;
      } else {
        task.slot = unused.back();
        unused.pop_back();
      }
      for (const uint32_t operand : task.operation.operands) {
        if (operand == MapOperation::kNone || tasks_[operand].repeats || last_reader[operand] != task.index) continue;
        unused.push_back(tasks_[operand].slot);
        last_reader[operand] = MapOperation::kNone;
      }
    }
    return count;
  }

  void run_blocks(const StepContext& context, int64_t begin, int64_t end, size_t thread) const {
    Slot* slots = slots_.in(context, thread);
    const void** values = values_.in(context, thread);
    const IndexSpace& starts = blocks_.starts();
    const auto value = [&](uint32_t operand) { return operand == MapOperation::kNone ? nullptr : values[operand]; };
    const auto perform = [&](const Task& task, const Dims& position, int64_t count, void* into) {
      const MapOperation& operation = task.operation;
      values[task.index] = into;
      if (operation.kind == Kind::kLoop) {
        const auto& [a, b, c] = operation.operands;
        operation.loop(into, values[a], value(b), value(c), count);
      } else if (operation.kind == Kind::kLoad) {
        const std::byte* start = element(context.inputs[operation.source], starts.offset(task.operand, position));
        values[task.index] = task.layout.read(start, count, slots[task.slot], slots[kSpareSlot]);
      } else if (operation.kind == Kind::kIota) {
        task.layout.list_offsets(starts.offset(task.operand, position), count, static_cast<int64_t*>(into));
      } else {
        copy_line(operation.width, count, operation.value.data(), 0, into, 1);
      }
    };

    const std::span tasks(tasks_);
    const Dims origin{};
    for (const Task& task : tasks.first(first_varying_)) perform(task, origin, blocks_.longest(), &slots[task.slot]);
    const Task& last = tasks.back();
    starts.for_each(begin, end, [&](const Dims& position) {
      const int64_t count = blocks_.length(position);
      std::byte* target = element(context.outputs[0], starts.offset(kOutput, position));
      const bool direct = last.operation.kind == Kind::kLoop && output_.takes_loop_output(count);
      for (const Task& task : tasks.subspan(first_varying_)) {
        perform(task, position, count, direct && &task == &last ? target : slots[task.slot].bytes);
      }
      if (!direct) output_.write(values[last.index], count, target, slots[kSpareSlot]);
    });
  }

  const fb::Map& map_;
  Blocks blocks_;
  BlockLayout output_;
  std::vector<Task> tasks_;  // Those that repeat come first.
  size_t first_varying_ = 0;
  bool can_work_in_place_ = false;
  ScratchPlan::Array<Slot> slots_;
  ScratchPlan::Array<const void*> values_;
};

}  // namespace

std::unique_ptr<Step> make_map(const fb::Map& map) { return std::make_unique<MapKernel>(map); }

}  // namespace xg::runtime
