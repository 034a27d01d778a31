#include "runtime/packed_weights.h"

#include <pthreadpool.h>

#include <atomic>

#include "base/limits.h"
#include "runtime/delegate/xnn_runtime.h"
#include "schema/xnn_graph_generated.h"

namespace xg::runtime {
namespace {

using xnn::kNoId;

void append(std::string& identity, const auto&... fields) {
  (identity.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
}

// Everything that the packed form of a node's weights can depend on. Layers that share weights then share that too.
std::string identity_of(const xnn::CheckedGraph& graph, const xnn::Node& node) {
  std::string identity;
  append(identity, node.kind, node.flags, node.min, node.max);
  if (node.family == xnn::Family::kConvolution) append(identity, windows_of(node), node.as<xnn::ConvNode>().groups());
  for (const uint32_t index : {node.inputs[0], node.inputs[1], node.inputs[2], node.output}) {
    if (index == kNoId) continue;
    const xnn::Value& value = graph.values[index];
    append(identity, value.datatype, value.scale, value.zero_point, value.group_size);
    if (value.is_constant()) {
      append(identity, value.shape.sizes, graph.constants[value.constant].data,
             graph.constants[value.constant].stored_as);
    }
    if (value.scales != kNoId) append(identity, graph.constants[value.scales].data);
  }
  return identity;
}

std::string identity_of(const Delegate& delegate) {
  std::string identity(1, '\0');  // No kind of node.
  append(identity, schema::checksum(delegate.flatbuffer), delegate.fast_path->packed_size());
  for (const xnn::Constant& constant : delegate.graph.constants) append(identity, constant.data, constant.stored_as);
  return identity;
}

// Calls `visit` with the constants that hold a node's filter, its bias and their scales.
void for_each_source(const xnn::CheckedGraph& graph, const xnn::Node& node, const auto& visit) {
  for (const uint32_t index : node.used_inputs().subspan(1)) {
    visit(graph.constants[graph.values[index].constant]);
    if (graph.values[index].scales != kNoId) visit(graph.constants[graph.values[index].scales]);
  }
}

}  // namespace

uint32_t PackedWeights::number(std::string identity, const Job& job, uint64_t expected_bytes) {
  const auto [found, is_new] = numbers_.try_emplace(std::move(identity), static_cast<uint32_t>(jobs_.size()));
  if (is_new) {
    jobs_.push_back(job);
    expected_bytes_ += expected_bytes;
  }
  return found->second;
}

void PackedWeights::add(Delegate& delegate) {
  if (delegate.fast_path != nullptr) {
    delegate.fast_path_pack =
        number(identity_of(delegate), {&delegate, nullptr, nullptr}, delegate.fast_path->packed_size());
  }
  for (Unit& unit : delegate.units) {
    for (const xnn::Node& node : unit.nodes) {
      if (!has_packed_weights(delegate.graph, node)) continue;
      uint64_t bytes = 0;
      for_each_source(delegate.graph, node, [&](const xnn::Constant& constant) {
        bytes += constant.size * (constant.stored_as == DType::kF32 ? 1 : 2);
      });
      const Job job{&delegate, unit.nodes.size() > 1 ? unit.nodes.data() : nullptr, &node};
      unit.packs.push_back(number(identity_of(delegate.graph, node), job, bytes));
    }
  }
}

// XNNPACK packs when it makes a runtime, so we make one of this node alone and keep only its weights.
Result<Bytes> PackedWeights::pack_node(const Job& job, const MappedFile& source) {
  XG_ASSIGN(const Workspace workspace, make_workspace());
  std::vector<xnn::Node> nodes;
  if (job.quantizer != nullptr) nodes.push_back(*job.quantizer);
  nodes.push_back(*job.node);
  XG_ASSIGN(const auto runtime, XnnRuntime::create(*job.delegate, nodes, {}, std::make_unique<WeightsProvider>(memory_),
                                                   {workspace.get()}));
  for_each_source(job.delegate->graph, *job.node,
                  [&](const xnn::Constant& constant) { source.release(bytes_of(constant)); });
  return runtime->weights().received();
}

Result<Bytes> PackedWeights::pack_fast_path(const Delegate& delegate, const MappedFile& source) {
  std::vector<Bytes> constants;
  std::vector<Pages> widened;
  for (const xnn::Constant& constant : delegate.graph.constants) {
    Bytes& bytes = constants.emplace_back(bytes_of(constant));
    if (constant.stored_as == DType::kF32) continue;
    XG_ASSIGN(Pages wide, Pages::allocate(2 * constant.size, PageSize::kHuge));
    widen(bytes, constant.stored_as, wide.data());
    bytes = {widened.emplace_back(std::move(wide)).data(), 2 * bytes.size()};
  }
  const size_t size = delegate.fast_path->packed_size();
  std::byte* packed = memory_.allocate(size);
  if (packed == nullptr) return out_of_memory(size);
  delegate.fast_path->pack([&](uint32_t index) { return index < constants.size() ? constants[index] : Bytes(); },
                           packed);
  for (const xnn::Constant& constant : delegate.graph.constants) source.release(bytes_of(constant));
  return Bytes(packed, size);
}

Status PackedWeights::pack(const MappedFile& source, pthreadpool* pool) {
  if (expected_bytes_ > kMaxTensorBytes) return out_of_memory(expected_bytes_);
  memory_.expect(expected_bytes_);
  entries_.resize(jobs_.size());
  std::vector<Status> results(jobs_.size());
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t i = next++; i < jobs_.size(); i = next++) {
      if (entries_[i].data() != nullptr) continue;  // From an attempt that failed later on.
      const Job& job = jobs_[i];
      const Result<Bytes> packed = job.node != nullptr ? pack_node(job, source) : pack_fast_path(*job.delegate, source);
      results[i] = packed.status();
      if (!packed.ok()) return;
      entries_[i] = *packed;
    }
  };
  pthreadpool_parallelize_1d(
      pool, [](void* context, size_t) { (*static_cast<decltype(work)*>(context))(); }, &work,
      pthreadpool_get_threads_count(pool), 0);
  for (const Status& result : results) XG_TRY(result);
  memory_.trim();
  return {};
}

bool PackedWeights::load(const WeightsCache& cache) {
  std::optional<WeightsCache::Contents> contents = cache.read();
  if (!contents || contents->entries.size() != jobs_.size()) return false;
  for (size_t i = 0; i < jobs_.size(); ++i) {
    if (jobs_[i].node == nullptr && contents->entries[i].size() != jobs_[i].delegate->fast_path->packed_size())
      return false;
  }
  cached_ = std::move(contents->file);
  entries_ = std::move(contents->entries);
  return true;
}

}  // namespace xg::runtime
