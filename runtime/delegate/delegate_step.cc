#include "runtime/delegate/delegate_step.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "runtime/delegate/value_layout.h"
#include "schema/xnn_shapes.h"

namespace xg::runtime {
namespace {

using xnn::kNoId;

// Checks the operands against the XNNGraph, whoever runs it.
class DelegateStep : public Step {
 public:
  explicit DelegateStep(const Delegate& delegate)
      : delegate_(delegate), shapes_(xnn::declared_shapes(delegate.graph)) {}

  Result<size_t> resize(const StepContext& context) final {
    XG_TRY(delegate_.infer_shapes(context.inputs, context.outputs, shapes_));
    return prepare(context);
  }

  double operations() const final {
    double total = 0;
    for (const xnn::Node& node : delegate_.graph.nodes) total += xnn::count_operations(delegate_.graph, node, shapes_);
    return total;
  }

 protected:
  virtual Result<size_t> prepare(const StepContext& context) = 0;

  const Delegate& delegate() const { return delegate_; }
  std::span<const xnn::Shape> shapes() const { return shapes_; }

 private:
  const Delegate& delegate_;
  std::vector<xnn::Shape> shapes_;
};

class FastPathStep final : public DelegateStep {
 public:
  FastPathStep(const Delegate& delegate, Bytes packed)
      : DelegateStep(delegate), step_(delegate.fast_path->make_step(packed.data())), weight_bytes_(packed.size()) {}

  Status run(const StepContext& context) override { return step_->run(context); }
  size_t weight_bytes() const override { return weight_bytes_; }
  std::string_view fast_path() const override { return step_->fast_path(); }

 private:
  Result<size_t> prepare(const StepContext& context) override { return step_->resize(context); }

  std::unique_ptr<Step> step_;
  size_t weight_bytes_;
};

class XnnpackStep final : public DelegateStep {
 public:
  XnnpackStep(const Delegate& delegate, std::span<const Bytes> packed, const XnnContext& context)
      : DelegateStep(delegate),
        packed_(packed),
        context_(context),
        runtimes_(delegate.units.size()),
        addresses_(delegate.graph.values.size()) {}

  // Other runtimes are made when their shapes are known.
  Status create_weighted_runtimes() {
    for (size_t i = 0; i < runtimes_.size(); ++i) {
      if (!delegate().units[i].packs.empty()) XG_TRY(create_runtime(i, {}));
    }
    return {};
  }

  Status run(const StepContext& context) override {
    if (has_moved(context)) XG_TRY(setup());
    for (XnnRuntime* runtime : active_) XG_TRY(runtime->invoke());
    return {};
  }

  size_t weight_bytes() const override {
    size_t total = 0;
    for (const Unit& unit : delegate().units) {
      for (const uint32_t pack : unit.packs) total += packed_[pack].size();
    }
    return total;
  }

 private:
  Status create_runtime(size_t index, std::span<const xnn::Shape> at) {
    const Unit& unit = delegate().units[index];
    std::vector<Bytes> packed;
    for (const uint32_t pack : unit.packs) packed.push_back(packed_[pack]);
    auto weights = packed.empty() ? nullptr : std::make_unique<WeightsProvider>(std::move(packed));
    runtimes_[index].reset();
    XG_ASSIGN(runtimes_[index], XnnRuntime::create(delegate(), unit.nodes, at, std::move(weights), context_));
    return {};
  }

  Result<size_t> prepare(const StepContext& /*context*/) override {
    active_.clear();
    is_set_up_ = false;
    layout_.plan(delegate(), shapes());
    if (layout_.scratch_bytes > std::min<uint64_t>(kMaxTensorBytes, SIZE_MAX))
      return out_of_memory(layout_.scratch_bytes);
    for (size_t i = 0; i < runtimes_.size(); ++i) {
      const Unit& unit = delegate().units[i];
      if (is_view(delegate().graph, unit) || shapes()[unit.nodes.back().output].elements() == 0) continue;
      if (runtimes_[i] == nullptr || !runtimes_[i]->can_take(shapes())) XG_TRY(create_runtime(i, shapes()));
      if (const Status status = runtimes_[i]->reshape(shapes()); !status.ok()) {
        runtimes_[i].reset();
        return status.within(describe(unit.nodes.back()));
      }
      active_.push_back(runtimes_[i].get());
    }
    return static_cast<size_t>(layout_.scratch_bytes);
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
      const uint32_t home = layout_.homes[i];
      const xnn::Value& value = delegate().graph.values[home];
      if (value.is_constant()) {
        addresses_[i] = const_cast<std::byte*>(delegate().constants[home]);  // Only ever an input.
      } else {
        addresses_[i] = value.flags != 0 ? addresses_[home] : scratch_ + layout_.offsets[home];
      }
    }
    for (XnnRuntime* runtime : active_) XG_TRY(runtime->setup(addresses_));
    is_set_up_ = true;
    return {};
  }

  std::span<const Bytes> packed_;
  XnnContext context_;
  std::vector<std::unique_ptr<XnnRuntime>> runtimes_;  // By unit.
  std::vector<XnnRuntime*> active_;                    // Those with work to do at these shapes.
  ValueLayout layout_;
  std::vector<std::byte*> addresses_;  // By value.
  std::byte* scratch_ = nullptr;
  bool is_set_up_ = false;
};

}  // namespace

Result<std::unique_ptr<Step>> make_delegate_step(const Delegate& delegate, std::span<const Bytes> packed,
                                                 const XnnContext& context) {
  if (delegate.fast_path != nullptr) {
    return std::unique_ptr<Step>(std::make_unique<FastPathStep>(delegate, packed[delegate.fast_path_pack]));
  }
  auto step = std::make_unique<XnnpackStep>(delegate, packed, context);
  XG_TRY(step->create_weighted_runtimes());
  return std::unique_ptr<Step>(std::move(step));
}

}  // namespace xg::runtime
