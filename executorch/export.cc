#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"
#include "executorch/pte.h"
#include "executorch/pte_file.h"
#include "executorch/scalar_types.h"
#include "graph/symbols.h"
#include "schema/program/file_header.h"
#include "schema/xnn/payload.h"

namespace xg::executorch {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

constexpr size_t kAlignment = xnn::kPayloadAlignment;
constexpr uint32_t kPlannedMemory = 1;

template <typename T>
auto vector_of(FlatBufferBuilder& builder, T entry) {
  return builder.CreateVector(std::vector{entry});
}

std::vector<int64_t> upper_bounds(const graph::Shape& shape) {
  std::vector<int64_t> sizes;
  for (const graph::Size& size : shape) sizes.push_back(size.highest());
  return sizes;
}

// ExecuTorch sets memory aside for the largest shape of every input and output.
std::vector<std::string> objections_to_ports(const graph::Graph& graph) {
  std::vector<std::string> objections;
  for (const graph::SymbolSource& source : graph::symbol_sources(graph)) {
    if (source.symbol->highest <= INT32_MAX) continue;
    objections.push_back(cat("axis ", source.axis, " of the input ", graph.inputs[source.input].name,
                             " has no upper bound, which a .pte needs: export it with a Dim that has a max"));
  }
  if (!objections.empty()) return objections;
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const graph::Port& port : *ports) {
      const std::vector<int64_t> sizes = upper_bounds(port.value->shape);
      if (std::ranges::all_of(sizes, [](int64_t size) { return size <= INT32_MAX; }) &&
          checked_product(sizes).value_or(INT64_MAX) <= kMaxTensorBytes) {
        continue;
      }
      objections.push_back(cat(port.name, " may reach the shape ", std::span<const int64_t>(sizes),
                               ", which is too large for ExecuTorch to plan memory for"));
    }
  }
  return objections;
}

serializer::WholePayload make_payload(graph::Graph& graph) {
  const std::string objections = join(objections_to_ports(graph), "\n");
  std::optional<serializer::WholePayload> payload;
  try {
    payload.emplace(graph);
  } catch (const Error& error) {
    fail(error.code(), error.what(), objections.empty() ? "" : "\n", objections);
  }
  if (!objections.empty()) refuse(objections);
  return std::move(*payload);
}

// Places the tensor at `memory_size`, and advances that.
Offset<et::Value> add_tensor(FlatBufferBuilder& builder, graph::Value value, uint64_t& memory_size) {
  const std::vector<int64_t> bounds = upper_bounds(value->shape);
  std::vector<uint8_t> order(bounds.size());
  std::iota(order.begin(), order.end(), 0);
  const auto sizes = builder.CreateVector(std::vector<int32_t>(bounds.begin(), bounds.end()));
  const auto dim_order = builder.CreateVector(order);
  const auto allocation = et::CreateAllocation(builder, kPlannedMemory, static_cast<uint32_t>(memory_size),
                                               static_cast<uint32_t>(memory_size >> 32));
  // An empty tensor gets an address of its own too, or it would look like a view of the next.
  const auto elements = static_cast<uint64_t>(std::max<int64_t>(checked_product(bounds).value_or(0), 1));
  memory_size += round_up<uint64_t>(elements * size_of(value->dtype), kAlignment);
  const auto tensor =
      et::CreateTensor(builder, kScalarTypes[static_cast<size_t>(value->dtype)], 0, sizes, dim_order, 0, allocation,
                       graph::is_static(value->shape) ? et::Dynamism::Static : et::Dynamism::Bounded);
  return et::CreateValue(builder, et::Content::Tensor, tensor.Union());
}

// One delegate call, whose arguments are the inputs and then the outputs.
Offset<et::Method> add_method(FlatBufferBuilder& builder, const graph::Graph& graph) {
  uint64_t memory_size = 0;
  std::vector<Offset<et::Value>> tensors;
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const graph::Port& port : *ports) tensors.push_back(add_tensor(builder, port.value, memory_size));
  }
  std::vector<int32_t> indices(tensors.size());
  std::iota(indices.begin(), indices.end(), 0);
  const auto inputs = builder.CreateVector(indices.data(), graph.inputs.size());
  const auto outputs = builder.CreateVector(indices.data() + graph.inputs.size(), graph.outputs.size());

  const auto call = et::CreateCall(builder, 0, builder.CreateVector(indices));
  const auto instruction = et::CreateInstruction(builder, et::Action::DelegateCall, call.Union());
  const auto chains = vector_of(builder, et::CreateChain(builder, inputs, outputs, vector_of(builder, instruction)));
  const auto backend = builder.CreateString(kXnnpackBackend);
  const auto payload = et::CreatePayloadReference(builder, et::Location::Inline, 0);
  const auto no_specs = builder.CreateVector(std::vector<Offset<et::Unread>>());
  const auto delegates = vector_of(builder, et::CreateDelegate(builder, backend, payload, no_specs));
  const auto no_operators = builder.CreateVector(std::vector<Offset<et::Operator>>());
  const auto values = builder.CreateVector(tensors);
  const auto memory_sizes =
      builder.CreateVector(std::vector<int64_t>{0, static_cast<int64_t>(memory_size + kSpareBytes)});
  return et::CreateMethod(builder, builder.CreateString("forward"), values, inputs, outputs, chains, no_operators,
                          delegates, memory_sizes);
}

// The program up to the first byte of its payload. That is inline, because ExecuTorch frees a segment after loading it
// although XNNPACK goes on reading every constant that it did not pack.
std::vector<std::byte> write_head(const graph::Graph& graph, uint64_t payload_size) {
  // A FlatBuffer is built from its end, so a stand-in made first can be cut off, and the real bytes streamed after.
  FlatBufferBuilder builder;
  builder.ForceVectorAlignment(kAlignment, 1, kAlignment);
  const auto stand_in = builder.CreateVector(std::vector<uint8_t>(kAlignment));
  const auto payloads = vector_of(builder, et::CreateBlob(builder, stand_in));
  const auto methods = vector_of(builder, add_method(builder, graph));
  // Without these, ExecuTorch takes the file for one of a retired format.
  const auto segments = vector_of(builder, et::CreateSegment(builder));
  const auto offsets = et::CreateConstantOffsets(builder, 0, vector_of(builder, uint64_t{0}));
  et::FinishProgramBuffer(builder, et::CreateProgram(builder, 0, methods, 0, payloads, segments, offsets));

  const Bytes bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize() - kAlignment));
  if (bytes.size() + payload_size + kSpareBytes >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    refuse("its weights take ", format_bytes(payload_size), ", and a .pte that xnngraph writes holds up to 2 GiB");
  }
  std::vector<std::byte> head(bytes.begin(), bytes.end());
  const auto length = static_cast<uint32_t>(payload_size);
  std::memcpy(head.data() + head.size() - sizeof length, &length, sizeof length);
  return head;
}

}  // namespace

serializer::Written export_pte(graph::Graph& graph, AtomicFile& file) {
  const serializer::WholePayload payload = make_payload(graph);
  or_throw(file.append(write_head(graph, payload.size())));
  payload.append_to(file);
  or_throw(file.append(std::array<std::byte, kSpareBytes>{}));
  return payload.written();
}

}  // namespace xg::executorch
