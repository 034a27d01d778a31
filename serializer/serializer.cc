#include "serializer/serializer.h"

#include <algorithm>
#include <unordered_map>

#include "base/checked.h"
#include "base/error.h"
#include "graph/reference/streaming.h"
#include "schema/xnn/payload.h"
#include "serializer/scheduler.h"
#include "visitors/delegate_graph.h"

namespace xg::serializer {
namespace {

using visitors::Mode;

// XNNPACK reads past the end of a constant.
uint64_t padded_size(graph::Value constant) {
  return round_up<uint64_t>(graph::example_bytes(constant), xnn::kPayloadAlignment) + xnn::kPayloadAlignment;
}

class ModuleWriter {
 public:
  ModuleWriter(AtomicFile& file, bool fully_delegated)
      : mode_(fully_delegated ? Mode::kFullyDelegated : Mode::kFastest), data_(file) {}

  void add(const std::string& name, graph::Graph& graph) {
    const auto has_name = [&](const auto& method) { return method->name == name; };
    if (std::ranges::any_of(program_.methods, has_name)) fail(Code::kInvalidArgument, "two methods are called ", name);
    const std::vector<Task> tasks = plan_tasks(graph, mode_);
    MethodWriter method(name, graph, data_, written_);
    schedule(tasks, mode_, method);
    if (const graph::Shape& unknown = method.sizes().caller_symbols(); !unknown.empty())
      refuse("the size ", unknown[0].text(), " does not follow from the inputs");
    check_state(graph, *program_.methods.emplace_back(method.finish()));
  }

  Written finish() {
    data_.finish(std::move(program_));
    return std::move(written_);
  }

 private:
  // Equal contents are stored once, so their offset stands for them.
  using Start = std::tuple<DType, graph::Dims, std::optional<uint64_t>>;

  void check_state(const graph::Graph& graph, const fb::MethodT& method) {
    std::map<std::string_view, std::optional<uint64_t>> offsets;
    for (const auto& buffer : method.buffers) {
      if (buffer->kind == fb::BufferKind::State && buffer->data) offsets[buffer->name] = buffer->data->offset();
    }
    for (const graph::Value node : graph.live_nodes()) {
      const auto* state = node->as<graph::State>();
      if (state == nullptr) continue;
      const Start start = {node->dtype, state->initial.tensor.sizes, offsets[state->name]};
      if (starts_.try_emplace(state->name, start).first->second == start) continue;
      refuse("the method ", method.name, " gives the state ", state->name,
             " another dtype, shape or first value than an earlier one does");
    }
  }

  Mode mode_;
  ProgramWriter data_;
  fb::ProgramT program_;
  Written written_;
  std::map<std::string, Start> starts_;
};

}  // namespace

Written write_xnng(graph::Graph& graph, AtomicFile& file, bool fully_delegated) {
  ModuleWriter writer(file, fully_delegated);
  writer.add(graph::kSoleMethodName, graph);
  return writer.finish();
}

Written write_xnng(graph::Module& module, AtomicFile& file, bool fully_delegated) {
  ModuleWriter writer(file, fully_delegated);
  for (graph::Method& method : module) writer.add(method.name, method.graph);
  return writer.finish();
}

WholePayload::WholePayload(graph::Graph& graph) {
  visitors::DelegateGraph delegate;
  std::unordered_map<graph::Value, visitors::Id> unclaimed;
  for (const Task& task : plan_tasks(graph, Mode::kExecuTorch)) {
    unclaimed[task.node] = delegate.add(task.piece);
    count_piece(task.piece, graph, written_);
  }
  std::vector<visitors::Id> outputs;
  for (const graph::Port& port : graph.outputs) {
    if (const auto result = unclaimed.extract(port.value)) {
      outputs.push_back(result.mapped());
      continue;
    }
    visitors::Visit copy = visitors::visit_copy(graph, port.value, Mode::kExecuTorch);
    if (element_count(port.value->shape) == 0) copy = {std::nullopt, "it is empty"};
    if (!copy.piece) refuse("the model cannot be fully delegated: output \"", port.name, "\": ", copy.refusal);
    outputs.push_back(delegate.add(*copy.piece));
  }
  graph::Values inputs;
  for (const graph::Port& port : graph.inputs) inputs.push_back(port.value);
  delegate.set_arguments(inputs, outputs);
  for (const visitors::XnnNode& node : delegate.nodes()) ++written_.delegated[xnn::EnumNameXNodeUnion(node.kind)];
  written_.delegate_steps = 1;

  constants_ = delegate.constants();
  const std::vector<std::byte> flatbuffer = delegate.flatbuffer([&](size_t, graph::Value data) {
    xnn::ConstantDataOffsetT entry;
    entry.offset = size_;
    entry.size = graph::example_bytes(data);
    size_ += padded_size(data);
    return entry;
  });
  head_ = xnn::write_payload_head(flatbuffer, size_);
  size_ += head_.size();
}

void WholePayload::append_to(AtomicFile& file) const {
  or_throw(file.append(head_));
  for (const graph::Value constant : constants_) {
    graph::for_each_slab(constant, [&](const graph::Tensor& slab) { or_throw(file.append(slab.bytes())); });
    or_throw(file.append(std::vector<std::byte>(padded_size(constant) - graph::example_bytes(constant))));
  }
}

}  // namespace xg::serializer
