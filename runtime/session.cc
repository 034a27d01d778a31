#include "runtime/session.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "base/checked.h"
#include "runtime/cpu_count.h"
#include "runtime/delegate/delegate_step.h"
#include "runtime/kernels/kernels.h"
#include "runtime/loaded_model.h"
#include "runtime/operands.h"
#include "runtime/session_memory.h"
#include "runtime/size_table.h"
#include "runtime/thread_pool.h"
#include "schema/program_generated.h"

namespace xg::runtime {
namespace {

using Clock = std::chrono::steady_clock;

double seconds(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

// The bytes that an operand covers, counting what is broadcast once.
double distinct_bytes(const TensorView& view) {
  auto bytes = static_cast<double>(view.elements() == 0 ? 0 : size_of(view.dtype));
  for (int axis = 0; axis < view.rank; ++axis)
    bytes *= view.strides[axis] == 0 ? 1 : static_cast<double>(view.sizes[axis]);
  return bytes;
}

Status check_index(std::string_view noun, size_t index, size_t count) {
  if (index < count) return {};
  return failure(Code::kInvalidArgument, "there is no ", noun, " ", index, ": the model has ", count);
}

class SessionImpl final : public Session {
 public:
  explicit SessionImpl(Model::Handle model)
      : handle_(std::move(model)),
        model_(static_cast<const LoadedModel&>(*handle_)),
        method_(model_.method()),
        memory_(model_),
        shapes_(model_.inputs().size()),
        is_given_(shapes_.size()) {}

  Status start(const SessionOptions& options) {
    XG_ASSIGN(workspace_, make_workspace());
    const size_t threads =
        options.threads != 0 ? options.threads : std::min(default_thread_count(), ThreadPool::kMaxThreads);
    XG_ASSIGN(pool_, ThreadPool::create(threads));
    const ThreadPool::Call call(*pool_);
    XG_ASSIGN(const std::span<const Bytes> packed, model_.packed_weights(pool_->get()));
    size_t operands = 0;
    for (const fb::Step* step : *method_.steps()) operands += step->inputs()->size() + step->outputs()->size();
    views_.resize(operands);
    slots_.reserve(method_.steps()->size());
    for (std::span<TensorView> rest = views_; const fb::Step* step : *method_.steps()) {
      const auto index = static_cast<uint32_t>(slots_.size());
      const Delegate* delegate = model_.delegate(index);
      Result<std::unique_ptr<Step>> made = delegate != nullptr
                                               ? make_delegate_step(*delegate, packed, {workspace_.get(), pool_->get()})
                                               : make_kernel(*step);
      if (!made.ok()) return made.status().within(describe_step(method_, index));
      const std::span<TensorView> views = rest.first(step->inputs()->size() + step->outputs()->size());
      rest = rest.subspan(views.size());
      const bool writes_state =
          std::any_of(step->outputs()->begin(), step->outputs()->end(), [&](const fb::Operand* output) {
            return method_.buffers()->Get(output->buffer())->kind() == fb::BufferKind::State;
          });
      slots_.push_back(
          {.step = std::move(*made),
           .context =
               {views.first(step->inputs()->size()), views.last(step->outputs()->size()), {}, pool_->get(), threads},
           .views = views,
           .writes_state = writes_state});
    }
    XG_TRY(memory_.reset_state());
    model_.release_data();
    return {};
  }

  const Model& model() const override { return model_; }
  size_t threads() const override { return pool_->threads(); }

  Result<std::span<std::byte>> input_buffer(size_t index, std::span<const int64_t> shape) override {
    XG_ASSIGN(const uint64_t bytes, input_bytes(index, shape));
    Pages previous;
    XG_ASSIGN(std::byte * data, shape_input(index, shape, bytes, previous));
    return std::span(data, static_cast<size_t>(bytes));
  }

  Status set_input(size_t index, DType dtype, std::span<const int64_t> shape, Bytes data) override {
    XG_TRY(check_index("input", index, shapes_.size()));
    const PortInfo& input = model_.inputs()[index];
    if (dtype != input.dtype) {
      return failure(Code::kInvalidArgument, "input \"", printable(input.name), "\" is ", name_of(dtype),
                     ", but must be ", name_of(input.dtype));
    }
    XG_ASSIGN(const uint64_t bytes, input_bytes(index, shape));
    if (data.size() != bytes) {
      return failure(Code::kInvalidArgument, "input \"", printable(input.name), "\" has ", data.size(),
                     " bytes, but shape ", shape, " needs ", bytes);
    }
    Pages previous;  // `data` may lie in it.
    XG_ASSIGN(std::byte * buffer, shape_input(index, shape, bytes, previous));
    if (!data.empty()) std::memmove(buffer, data.data(), data.size());
    return {};
  }

  Status run() override {
    has_outputs_ = false;
    if (needs_reset_)
      return failure(Code::kNeedsReset, "an earlier call failed after it had changed the state: reset the session");
    const Clock::time_point start = profiling_ ? Clock::now() : Clock::time_point();
    if (!is_sized_) XG_TRY(resize());
    const ThreadPool::Call call(*pool_);
    bool state_changed = false;
    for (uint32_t i = 0; i < slots_.size(); ++i) {
      Slot& slot = slots_[i];
      memory_.fence(i, buffer_bytes_, scratch_bytes_[i]);
      const Status status = profiling_ ? run_timed(i, start) : slot.run();
      memory_.remove_fence();
      if (!status.ok()) {
        // A scatter checks its indices before it writes.
        needs_reset_ =
            state_changed || (slot.writes_state && method_.steps()->Get(i)->work_type() != fb::Work::Scatter);
        return status.within(describe_step(method_, i));
      }
      state_changed = state_changed || (slot.writes_state && !slot.is_idle);
      if (observer_) observer_(i, slot.context);
    }
    has_outputs_ = true;
    return {};
  }

  Result<TensorView> output(size_t index) const override {
    XG_TRY(check_index("output", index, model_.outputs().size()));
    if (!has_outputs_)
      return failure(Code::kInvalidArgument, "there are no outputs: the last run failed, or there was none");
    const fb::Port& port = *method_.outputs()->Get(static_cast<uint32_t>(index));
    std::array<int64_t, kMaxRank> shape{};
    std::transform(port.shape()->begin(), port.shape()->end(), shape.begin(),
                   [&](uint32_t size) { return sizes_[size]; });
    TensorView view = dense_view(model_.outputs()[index].dtype, std::span(shape).first(port.shape()->size()));
    view.data = memory_.buffer(port.buffer());
    return view;
  }

  Status reset() override {
    XG_TRY(memory_.reset_state());
    needs_reset_ = false;
    if (is_sized_) locate_operands();
    return {};
  }

  void set_profiling(bool on) override {
    profiling_ = on;
    if (on) profile_.assign(slots_.size(), {});
  }
  std::span<const StepProfile> profile() const override { return profile_; }
  void set_observer(Observer observer) override { observer_ = std::move(observer); }
  size_t arena_bytes() const override { return memory_.arena_bytes(); }
  uint64_t resize_count() const override { return resize_count_; }

 private:
  struct Slot {
    std::unique_ptr<Step> step;
    StepContext context;
    std::span<TensorView> views;  // The context's inputs and outputs.
    bool writes_state = false;
    bool is_idle = false;  // All its outputs are empty.

    Status run() const { return is_idle ? Status() : step->run(context); }
  };

  Result<uint64_t> input_bytes(size_t index, std::span<const int64_t> shape) const {
    XG_TRY(check_index("input", index, shapes_.size()));
    const PortInfo& input = model_.inputs()[index];
    XG_TRY(check_input_shape(input, shape));
    const auto width = static_cast<int64_t>(size_of(input.dtype));
    const int64_t elements = checked_product(shape).value_or(INT64_MAX);
    if (elements <= kMaxTensorBytes / width) return static_cast<uint64_t>(elements * width);
    return failure(Code::kInvalidArgument, "input \"", printable(input.name), "\" has shape ", shape,
                   ", past the limit of ", format_bytes(kMaxTensorBytes));
  }

  Result<std::byte*> shape_input(size_t index, std::span<const int64_t> shape, uint64_t bytes, Pages& previous) {
    XG_ASSIGN(std::byte * data, memory_.reserve_input(index, bytes, previous));
    if (!is_given_[index] || !std::equal(shape.begin(), shape.end(), shapes_[index].begin())) {
      shapes_[index].assign(shape.begin(), shape.end());
      is_given_[index] = true;
      is_sized_ = false;
    }
    return data;
  }

  Status resize() {
    for (size_t i = 0; i < shapes_.size(); ++i) {
      if (!is_given_[i])
        return failure(Code::kInvalidArgument, "input \"", printable(model_.inputs()[i].name), "\" has not been set");
    }
    XG_TRY(bind_sizes(method_, model_.inputs(), shapes_, sizes_));
    XG_TRY(measure_buffers(method_, sizes_, buffer_bytes_));
    ++resize_count_;
    scratch_bytes_.resize(slots_.size());
    for (uint32_t i = 0; i < slots_.size(); ++i) {
      if (const Status status = resize_step(i); !status.ok()) return status.within(describe_step(method_, i));
    }
    XG_TRY(memory_.plan(buffer_bytes_, scratch_bytes_));
    locate_operands();
    is_sized_ = true;
    return {};
  }

  Status resize_step(uint32_t index) {
    Slot& slot = slots_[index];
    XG_TRY(resolve_operands(method_, *method_.steps()->Get(index), sizes_, slot.views));
    slot.context.sizes = sizes_;
    slot.context.scratch = nullptr;
    XG_ASSIGN(scratch_bytes_[index], slot.step->resize(slot.context));
    const std::span<const TensorView> outputs = slot.context.outputs;
    slot.is_idle = !outputs.empty() && std::all_of(outputs.begin(), outputs.end(),
                                                   [](const TensorView& view) { return view.elements() == 0; });
    return {};
  }

  void locate_operands() {
    for (uint32_t i = 0; i < slots_.size(); ++i) {
      slots_[i].context.scratch = memory_.scratch(i);
      auto view = slots_[i].views.begin();
      for (const auto* operands : {method_.steps()->Get(i)->inputs(), method_.steps()->Get(i)->outputs()}) {
        for (const fb::Operand* operand : *operands) {
          const int64_t offset = view->elements() == 0 ? 0 : sizes_[operand->offset()];
          view->data = memory_.buffer(operand->buffer()) + offset * size_of(view->dtype);
          ++view;
        }
      }
    }
  }

  Status run_timed(uint32_t index, Clock::time_point call_start) {
    const Slot& slot = slots_[index];
    const Clock::time_point start = Clock::now();
    Status status = slot.run();
    const Clock::time_point end = Clock::now();
    auto bytes = static_cast<double>(slot.step->weight_bytes());
    for (const TensorView& view : slot.views) bytes += distinct_bytes(view);
    profile_[index] = {seconds(start - call_start), seconds(end - start), slot.step->operations(), bytes,
                       slot.step->fast_path()};
    return status;
  }

  Model::Handle handle_;
  const LoadedModel& model_;
  const fb::Method& method_;
  std::unique_ptr<ThreadPool> pool_;
  Workspace workspace_;
  SessionMemory memory_;
  std::vector<TensorView> views_;
  std::vector<Slot> slots_;

  std::vector<Sizes> shapes_;  // Of the inputs.
  std::vector<bool> is_given_;
  Sizes sizes_;
  std::vector<uint64_t> buffer_bytes_;
  std::vector<uint64_t> scratch_bytes_;
  uint64_t resize_count_ = 0;
  bool is_sized_ = false;
  bool has_outputs_ = false;
  bool needs_reset_ = false;

  bool profiling_ = false;
  std::vector<StepProfile> profile_;
  Observer observer_;
};

}  // namespace

Result<std::unique_ptr<Session>> Session::create(Model::Handle model, const SessionOptions& options) {
  if (model == nullptr) return failure(Code::kInvalidArgument, "a session needs a model");
  auto session = std::make_unique<SessionImpl>(std::move(model));
  XG_TRY(session->start(options));
  return std::unique_ptr<Session>(std::move(session));
}

}  // namespace xg::runtime
