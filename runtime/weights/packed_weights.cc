#include "runtime/weights/packed_weights.h"

#include <pthreadpool.h>

#include <atomic>
#include <map>

#include "base/limits.h"
#include "runtime/delegate/xnn_runtime.h"
#include "runtime/thread_pool.h"
#include "runtime/weights/weights_cache.h"
#include "schema/xnn/xnn_graph_generated.h"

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

std::string identity_of(const xnn::CheckedGraph& graph, const Unit& unit) {
  std::string identity = cat('\0', unit.fast_path_name);  // No kind of node.
  append(identity, unit.fast_path->packed_size());
  for (const xnn::Node& node : unit.nodes) identity += identity_of(graph, node);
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
  for (Unit& unit : delegate.units) {
    if (unit.fast_path != nullptr) {
      unit.packs = {
          number(identity_of(delegate.graph, unit), {&delegate, &unit, nullptr}, unit.fast_path->packed_size())};
      continue;
    }
    for (const xnn::Node& node : unit.nodes) {
      if (!has_packed_weights(delegate.graph, node) || is_packed_by_each_runtime(node)) continue;
      uint64_t bytes = 0;
      for_each_source(delegate.graph, node, [&](const xnn::Constant& constant) {
        bytes += constant.size * (constant.stored_as == DType::kF32 ? 1 : 2);
      });
      unit.packs.push_back(number(identity_of(delegate.graph, node), {&delegate, &unit, &node}, bytes));
    }
  }
}

// XNNPACK packs when it makes a runtime, so we make one of this node alone and keep only its weights.
Result<Bytes> PackedWeights::pack_node(const Job& job, const MappedFile& source) {
  XG_ASSIGN(const Workspace workspace, make_workspace());
  std::vector<xnn::Node> nodes;
  if (job.unit->nodes.size() > 1) nodes.push_back(job.unit->nodes[0]);  // It quantizes the input.
  nodes.push_back(*job.node);
  XG_ASSIGN(const auto runtime, XnnRuntime::create(*job.delegate, nodes, {}, std::make_unique<WeightsProvider>(memory_),
                                                   {workspace.get()}));
  for_each_source(job.delegate->graph, *job.node,
                  [&](const xnn::Constant& constant) { source.release(bytes_of(constant)); });
  return runtime->weights().received();
}

Result<Bytes> PackedWeights::pack_fast_path(const Job& job, const MappedFile& source) {
  const xnn::CheckedGraph& graph = job.delegate->graph;
  std::vector<const xnn::Constant*> used;
  for (const xnn::Node& node : job.unit->nodes) {
    for_each_source(graph, node, [&](const xnn::Constant& constant) { used.push_back(&constant); });
  }
  std::map<uint32_t, Bytes> readable;
  std::vector<Pages> copies;
  for (const xnn::Constant* constant : used) {
    const auto index = static_cast<uint32_t>(constant - graph.constants.data());
    const DType stored_as = job.unit->fast_path->reads_as_stored(index) ? DType::kF32 : constant->stored_as;
    XG_ASSIGN(readable[index], make_readable(bytes_of(*constant), stored_as, copies.emplace_back()));
  }
  const auto lookup = [&](uint32_t index) { return readable[index]; };
  const size_t size = job.unit->fast_path->packed_size();
  std::byte* packed = memory_.allocate(size);
  if (packed == nullptr) return out_of_memory(size);
  job.unit->fast_path->pack(lookup, packed);
  for (const xnn::Constant* constant : used) source.release(bytes_of(*constant));
  return Bytes(packed, size);
}

Status PackedWeights::pack(const MappedFile& source, ThreadPool& pool, const std::function<Status()>& verify) {
  if (expected_bytes_ > kMaxTensorBytes) return out_of_memory(expected_bytes_);
  memory_.expect(expected_bytes_);
  entries_.resize(jobs_.size());
  const auto pack_entry = [&](size_t index) -> Status {
    if (entries_[index].data() != nullptr) return {};  // From an attempt that failed later on.
    const Job& job = jobs_[index];
    XG_ASSIGN(entries_[index], job.node != nullptr ? pack_node(job, source) : pack_fast_path(job, source));
    return {};
  };
  std::vector<Status> results(1 + jobs_.size());
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t i = next++; i < results.size(); i = next++) {
      results[i] = i == 0 ? verify() : pack_entry(i - 1);
      if (!results[i].ok()) next = results.size();
    }
  };
  pthreadpool_parallelize_1d(
      pool.get(), [](void* context, size_t) { (*static_cast<decltype(work)*>(context))(); }, &work, pool.threads(), 0);
  for (const Status& result : results) XG_TRY(result);
  memory_.trim();
  return {};
}

std::string PackedWeights::layout() const {
  std::string names;
  for (const Job& job : jobs_) names += cat(job.unit->fast_path_name, ',');
  return names;
}

Status PackedWeights::check_unchanged() const {
  if (cached_.check_unchanged().ok()) return {};
  return failure(Code::kIo, "the model's file in the cache folder has been written to: open the model again");
}

bool PackedWeights::load(const WeightsCache& cache) {
  std::optional<WeightsCache::Contents> contents = cache.read();
  if (!contents || contents->entries.size() != jobs_.size()) return false;
  for (size_t i = 0; i < jobs_.size(); ++i) {
    if (jobs_[i].node == nullptr && contents->entries[i].size() != jobs_[i].unit->fast_path->packed_size())
      return false;
  }
  cached_ = std::move(contents->file);
  entries_ = std::move(contents->entries);
  return true;
}

}  // namespace xg::runtime
