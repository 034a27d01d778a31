#include "runtime/delegate/delegate_step.h"

#include <algorithm>
#include <utility>

#include "base/checked.h"
#include "runtime/delegate/nan_rows.h"
#include "runtime/delegate/stand_ins.h"
#include "runtime/delegate/value_layout.h"
#include "runtime/memory_plan.h"
#include "runtime/model/operands.h"
#include "runtime/thread_pool.h"
#include "schema/xnn/shapes.h"

namespace xg::runtime {
namespace {

using xnn::kNoId;

// Checks the operands against the XNNGraph, and places the values between its units.
class DelegateSizer : public Step {
 public:
  explicit DelegateSizer(const Delegate& delegate)
      : delegate_(delegate), shapes_(xnn::declared_shapes(delegate.graph)) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(delegate_.infer_shapes(context.inputs, context.outputs, shapes_));
    layout_.plan(delegate_, shapes_);
    XG_TRY(check_memory_limit("the values of its XNNGraph", layout_.scratch_bytes));
    return static_cast<size_t>(layout_.scratch_bytes);
  }

  Status run(const StepContext& /*context*/) override { return failure(Code::kInternal, "the step has no weights"); }

  double operations() const final {
    double total = 0;
    for (const xnn::Node& node : delegate_.graph.nodes) total += xnn::count_operations(delegate_.graph, node, shapes_);
    return total;
  }

 protected:
  const Delegate& delegate() const { return delegate_; }
  std::span<const xnn::Shape> shapes() const { return shapes_; }
  const ValueLayout& layout() const { return layout_; }

 private:
  const Delegate& delegate_;
  std::vector<xnn::Shape> shapes_;
  ValueLayout layout_;
};

// Runs each unit on a fast path, on a kernel that stands in for accuracy's sake, or on XNNPACK.
class DelegateStep final : public DelegateSizer {
 public:
  DelegateStep(const Delegate& delegate, std::span<const Bytes> packed, const XnnContext& context)
      : DelegateSizer(delegate),
        packed_(packed),
        xnnpack_(context),
        parts_(delegate.units.size()),
        addresses_(delegate.graph.values.size()) {}

  // Units without weights get their kernel or runtime when their shapes are known.
  Status start_weighted_units() {
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Unit& unit = *(parts_[i].unit = &delegate().units[i]);
      if (unit.fast_path != nullptr) {
        parts_[i].kernel = unit.fast_path->make_step(packed_[unit.packs[0]].data());
      } else if (has_packed_weights(delegate().graph, unit.nodes.back())) {
        XG_TRY(create_runtime(parts_[i], {}));
      }
    }
    return {};
  }

  Result<size_t> resize(const StepContext& context) override {
    active_.clear();
    is_set_up_ = false;
    XG_ASSIGN(values_bytes_, DelegateSizer::resize(context));
    size_t kernel_bytes = 0;
    for (Part& part : parts_) {
      const xnn::Node& last = part.unit->nodes.back();
      if (is_view(delegate().graph, *part.unit) || shapes()[last.output].elements() == 0) continue;
      const Result<size_t> bytes = resize_part(part, context);
      if (!bytes.ok()) return bytes.status().within(describe(last));
      kernel_bytes = std::max(kernel_bytes, *bytes);
      active_.push_back(&part);
    }
    return values_bytes_ + kernel_bytes;
  }

  Status run(const StepContext& context) override {
    if (has_moved(context)) XG_TRY(setup());
    for (const Part* part : active_) {
      const StepContext own = context_of(*part, context);
      if (part->kernel != nullptr) {
        XG_TRY(part->kernel->run(own));
        continue;
      }
      if (context.pool != nullptr) context.pool->expect_cycles(part->cycles);
      XG_TRY(part->runtime->invoke());
      if (part->unit->nodes.size() > 1) mark_nan_rows(own, delegate().graph.values[part->unit->nodes[0].output]);
    }
    return {};
  }

  bool can_work_in_place() const override {
    const std::vector<xnn::Node>& nodes = delegate().graph.nodes;
    return nodes.size() == 1 && (nodes[0].family == xnn::Family::kUnary || nodes[0].family == xnn::Family::kBinary);
  }

  size_t weight_bytes() const override {
    size_t total = 0;
    for (const Unit& unit : delegate().units) {
      for (const uint32_t pack : unit.packs) total += packed_[pack].size();
    }
    return total;
  }

  std::string_view fast_path() const override { return delegate().fast_paths; }

 private:
  struct Part {
    const Unit* unit = nullptr;
    std::unique_ptr<Step> kernel;  // If there is one, it runs and the runtime does not.
    std::unique_ptr<XnnRuntime> runtime;
    std::vector<TensorView> views;  // Of the unit's inputs, and then its outputs.
    double cycles = 0;              // A rough guess.
  };

  Status create_runtime(Part& part, std::span<const xnn::Shape> at) {
    std::vector<Bytes> packed;
    for (const uint32_t pack : part.unit->packs) packed.push_back(packed_[pack]);
    auto weights = packed.empty() ? nullptr : std::make_unique<WeightsProvider>(std::move(packed));
    part.runtime.reset();
    XG_ASSIGN(part.runtime, XnnRuntime::create(delegate(), part.unit->nodes, at, std::move(weights), xnnpack_));
    return {};
  }

  StepContext context_of(const Part& part, StepContext context) const {
    context.inputs = std::span(part.views).first(part.unit->input_count);
    context.outputs = std::span(part.views).subspan(part.unit->input_count);
    if (context.scratch != nullptr) context.scratch += values_bytes_;
    return context;
  }

  // Returns the scratch bytes that its kernel wants.
  Result<size_t> resize_part(Part& part, const StepContext& context) {
    const Unit& unit = *part.unit;
    const xnn::CheckedGraph& graph = delegate().graph;
    part.views.clear();
    for (const uint32_t value : unit.operands) {
      part.views.push_back(dense_view(graph.values[value].argument_type(), shapes()[value].span()));
    }
    if (unit.fast_path == nullptr && !has_packed_weights(graph, unit.nodes.back())) {
      XG_ASSIGN(part.kernel, make_stand_in(graph, unit, shapes()));
    }
    if (part.kernel != nullptr) return part.kernel->resize(context_of(part, context));

    part.cycles = 0;
    for (const TensorView& view : part.views) part.cycles += static_cast<double>(view.elements()) / 4;
    for (const xnn::Node& node : unit.nodes) part.cycles += xnn::count_operations(graph, node, shapes()) / 16;
    if (part.runtime == nullptr || !part.runtime->can_take(shapes())) XG_TRY(create_runtime(part, shapes()));
    if (Status status = part.runtime->reshape(shapes()); !status.ok()) {
      part.runtime.reset();
      return status;
    }
    return size_t{0};
  }

  // Takes note of the operands' addresses.
  bool has_moved(const StepContext& context) {
    bool moved = std::exchange(scratch_, context.scratch) != context.scratch;
    auto value = delegate().graph.externals.begin();
    for (const auto views : {context.inputs, context.outputs}) {
      for (const TensorView& view : views) {
        if (*value != kNoId && std::exchange(addresses_[*value], view.data) != view.data) moved = true;
        ++value;
      }
    }
    return moved || !is_set_up_;
  }

  Status setup() {
    is_set_up_ = false;
    for (size_t i = 0; i < addresses_.size(); ++i) {
      const uint32_t home = layout().homes[i];
      const xnn::Value& value = delegate().graph.values[home];
      if (value.is_constant()) {
        addresses_[i] = const_cast<std::byte*>(delegate().kept[value.constant]);  // Only ever an input.
      } else {
        addresses_[i] = value.flags != 0 ? addresses_[home] : scratch_ + layout().offsets[home];
      }
    }
    for (Part* part : active_) {
      for (size_t i = 0; i < part->views.size(); ++i) part->views[i].data = addresses_[part->unit->operands[i]];
      if (part->kernel == nullptr) XG_TRY(part->runtime->setup(addresses_));
    }
    is_set_up_ = true;
    return {};
  }

  std::span<const Bytes> packed_;
  XnnContext xnnpack_;
  std::vector<Part> parts_;            // By unit.
  std::vector<Part*> active_;          // Those with work to do at these shapes.
  std::vector<std::byte*> addresses_;  // By value.
  size_t values_bytes_ = 0;            // Of the scratch. The kernels' own follows.
  std::byte* scratch_ = nullptr;
  bool is_set_up_ = false;
};

}  // namespace

Result<std::unique_ptr<Step>> make_delegate_step(const Delegate& delegate, std::span<const Bytes> packed,
                                                 const XnnContext& context) {
  auto step = std::make_unique<DelegateStep>(delegate, packed, context);
  XG_TRY(step->start_weighted_units());
  return std::unique_ptr<Step>(std::move(step));
}

Result<std::unique_ptr<Step>> make_delegate_sizer(const Delegate& delegate) {
  return std::unique_ptr<Step>(std::make_unique<DelegateSizer>(delegate));
}

}  // namespace xg::runtime
