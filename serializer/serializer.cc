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

}  // namespace

Written write_xnng(graph::Graph& graph, AtomicFile& file, bool fully_delegated) {
  const Mode mode = fully_delegated ? Mode::kFullyDelegated : Mode::kFastest;
  const std::vector<Task> tasks = plan_tasks(graph, mode);
  ProgramWriter data(file);
  MethodWriter method(graph, data);
  schedule(tasks, mode, method);
  data.finish(method.finish());
  return std::move(method.written());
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
