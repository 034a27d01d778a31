#include "tools/inspect/summary.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "runtime/model/size_table.h"
#include "runtime/session/size_check.h"
#include "schema/program/bodies.h"
#include "schema/program/program_generated.h"
#include "schema/xnn/validator.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::tools {
namespace {

using flatbuffers::GetString;

Bytes bytes_of(const runtime::Model& model, const fb::Extent& extent) {
  return model.data().subspan(extent.offset(), extent.size());
}

std::string snake_case(std::string_view name) {
  std::string text;
  for (const char letter : name) {
    if (std::isupper(letter) != 0 && !text.empty()) text += '_';
    text += static_cast<char>(std::tolower(letter));
  }
  return text;
}

// The method, and all that it runs.
std::vector<const fb::Method*> with_bodies(const runtime::Model& model, const fb::Method& method) {
  std::vector<const fb::Method*> all = {&method};
  for (size_t i = 0; i < all.size(); ++i) {
    for (const fb::Step* step : *all[i]->steps()) {
      for (const fb::BodyCall* call : schema::body_calls(*step)) all.push_back(&model.bodies()[call->body()].table());
    }
  }
  return all;
}

std::vector<std::string> kernel_functions(const runtime::Model& model, const fb::Step& step) {
  if (const auto* custom = step.work_as_Custom()) return {custom->name()->str()};
  if (const auto* recurrent = step.work_as_Recurrent()) return {fb::EnumNameCell(recurrent->cell())};
  if (const auto* reduce = step.work_as_Reduce()) return {fb::EnumNameReduceOp(reduce->op())};
  if (const auto* scan = step.work_as_Scan()) return {fb::EnumNameReduceOp(scan->op())};
  if (const auto* normalize = step.work_as_Normalize()) return {fb::EnumNameNormalizeOp(normalize->op())};
  std::vector<std::string> functions;
  for (const fb::BodyCall* call : schema::body_calls(step)) {
    for (const fb::Step* inner : *model.bodies()[call->body()].table().steps())
      functions.emplace_back(fb::EnumNameWork(inner->work_type()));
  }
  if (const auto* map = step.work_as_Map()) {
    for (const fb::MapInstruction* instruction : *map->code()) {
      const fb::MapOp op = instruction->op();
      const bool only_reads = op == fb::MapOp::Load || op == fb::MapOp::Constant || op == fb::MapOp::Size;
      if (!only_reads) functions.emplace_back(fb::EnumNameMapOp(op));
    }
  }
  return functions;
}

OriginSummary origin_at(const fb::Method& method, const fb::Step& step, size_t position) {
  if (step.origins() == nullptr || position >= step.origins()->size()) return {};
  const uint32_t index = step.origins()->Get(position);
  if (index >= method.origins()->size()) return {};
  const fb::Origin& origin = *method.origins()->Get(index);
  return {GetString(origin.node()), GetString(origin.target()), GetString(origin.module_()),
          GetString(origin.source())};
}

std::string storage_name(const xnn::Value& value, const xnn::Constant& constant) {
  if (value.datatype == xnn::XNNDatatype::qcint4 || value.datatype == xnn::XNNDatatype::qbint4) return "int4";
  return std::string(name_of(is_half(constant.stored_as) ? constant.stored_as : xnn::storage_type(value.datatype)));
}

std::map<std::string, uint64_t> count_weight_bytes(const runtime::Model& model, const fb::Method& method) {
  std::map<std::string, uint64_t> totals;
  std::set<const std::byte*> seen;
  const auto count = [&](std::string_view dtype, const std::byte* data, uint64_t size) {
    if (size > 0 && seen.insert(data).second) totals[std::string(dtype)] += size;
  };
  // Delegates come first: only they know that some bytes are pairs of 4-bit numbers.
  std::vector<const fb::Step*> steps;
  std::vector<const fb::Buffer*> buffers;
  for (const fb::Method* part : with_bodies(model, method)) {
    steps.insert(steps.end(), part->steps()->begin(), part->steps()->end());
    buffers.insert(buffers.end(), part->buffers()->begin(), part->buffers()->end());
  }
  for (const fb::Step* step : steps) {
    if (step->work_as_Delegate() == nullptr) continue;
    const xnn::CheckedGraph graph = delegate_graph(model, *step);
    for (const xnn::Value& value : graph.values) {
      if (value.is_constant()) {
        const xnn::Constant& constant = graph.constants[value.constant];
        count(storage_name(value, constant), constant.data, constant.size);
      }
      if (value.scales != xnn::kNoId) {
        const xnn::Constant& scales = graph.constants[value.scales];
        count(name_of(value.group_size > 0 ? DType::kBF16 : DType::kF32), scales.data, scales.size);
      }
    }
  }
  for (const fb::Buffer* buffer : buffers) {
    if (buffer->data() == nullptr) continue;
    const Bytes bytes = bytes_of(model, *buffer->data());
    count(name_of(static_cast<DType>(buffer->dtype())), bytes.data(), bytes.size());
  }
  return totals;
}

}  // namespace

std::string StepSummary::ops_text() const {
  constexpr size_t kMostNames = 5;
  std::vector<std::pair<std::string, size_t>> counts;
  for (const std::string& name : is_delegate ? ops : functions) {
    auto found = std::ranges::find(counts, name, &std::pair<std::string, size_t>::first);
    if (found == counts.end()) found = counts.emplace(counts.end(), name, 0);
    ++found->second;
  }
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts) parts.push_back(count == 1 ? name : cat(name, " x", count));
  if (parts.size() > kMostNames) {
    parts.resize(kMostNames);
    parts.emplace_back("...");
  }
  if (is_delegate) return join(parts, ", ");
  return parts.empty() ? ops.front() : cat(ops.front(), ": ", join(parts, ", "));
}

std::string StepSummary::place_text() const {
  std::string first;
  std::string last;
  for (const OriginSummary& origin : origins) {
    if (first.empty()) first = origin.place();
    if (!origin.place().empty()) last = origin.place();
  }
  return first == last ? first : cat(first, " ... ", last);
}

bool has_state(const runtime::Method& method) {
  const auto& buffers = *method.table().buffers();
  return std::any_of(buffers.begin(), buffers.end(),
                     [](const fb::Buffer* buffer) { return buffer->kind() == fb::BufferKind::State; });
}

xnn::CheckedGraph delegate_graph(const runtime::Model& model, const fb::Step& step) {
  const fb::Delegate& delegate = *step.work_as_Delegate();
  std::unordered_map<std::string_view, xnn::Constant> constants;
  if (delegate.constants() != nullptr) {
    for (const fb::DelegateConstant* constant : *delegate.constants()) {
      const Bytes bytes = bytes_of(model, *constant->data());
      constants[constant->key()->string_view()] = {bytes.size(), bytes.data(),
                                                   static_cast<DType>(constant->stored_as())};
    }
  }
  const auto named = [&](std::string_view key) {
    const auto found = constants.find(key);
    return found == constants.end() ? std::nullopt : std::optional(found->second);
  };
  return or_throw(xnn::validate(or_throw(xnn::parse_payload(bytes_of(model, *delegate.payload()))), named));
}

std::vector<StepSummary> summarize_steps(const runtime::Model& model, size_t index) {
  const fb::Method& method = model.methods()[index].table();
  std::vector<StepSummary> steps;
  for (const fb::Step* step : *method.steps()) {
    StepSummary& summary = steps.emplace_back();
    summary.is_delegate = step->work_as_Delegate() != nullptr;
    summary.reason = GetString(step->reason());
    if (summary.is_delegate) {
      const xnn::CheckedGraph graph = delegate_graph(model, *step);
      for (const xnn::Node& node : graph.nodes) {
        summary.ops.emplace_back(xnn::EnumNameXNodeUnion(node.kind));
        summary.origins.push_back(origin_at(method, *step, node.position));
      }
    } else {
      summary.ops = {snake_case(fb::EnumNameWork(step->work_type()))};
      summary.functions = kernel_functions(model, *step);
      for (size_t i = 0; i < flatbuffers::VectorLength(step->origins()); ++i) {
        summary.origins.push_back(origin_at(method, *step, i));
      }
    }
  }
  return steps;
}

ModelSummary summarize(const runtime::Model::Handle& model, size_t index) {
  const runtime::Method& chosen = model->methods()[index];
  const fb::Method& method = chosen.table();
  ModelSummary summary{.method = std::string(chosen.name()),
                       .inputs = {chosen.inputs().begin(), chosen.inputs().end()},
                       .outputs = {chosen.outputs().begin(), chosen.outputs().end()},
                       .steps = summarize_steps(*model, index),
                       .weight_bytes = count_weight_bytes(*model, method),
                       .arena_bytes = or_throw(runtime::example_arena_bytes(chosen))};
  for (const runtime::Method& each : model->methods()) summary.methods.emplace_back(each.name());
  if (const auto* blobs = model->program().blobs()) {
    for (const fb::Blob* blob : *blobs) summary.blob_bytes[blob->name()->str()] = blob->data()->size();
  }
  for (const fb::Symbol* symbol : *method.symbols()) {
    if (symbol->source() != fb::SymbolSource::Input) continue;
    summary.symbols.push_back({symbol->name()->str(), symbol->min(), symbol->max(), symbol->example()});
  }
  for (const fb::Guard* guard : *method.guards()) {
    if (!chosen.late().is_late(guard->size())) summary.guards.push_back(guard->text()->str());
  }
  const runtime::Sizes sizes = runtime::example_sizes(method);
  for (const fb::Buffer* buffer : *method.buffers()) {
    if (buffer->kind() != fb::BufferKind::State) continue;
    const auto dtype = static_cast<DType>(buffer->dtype());
    const auto elements = static_cast<uint64_t>(sizes[buffer->elements()]);
    summary.state.push_back({GetString(buffer->name()), dtype, elements * size_of(dtype)});
  }
  return summary;
}

}  // namespace xg::tools
