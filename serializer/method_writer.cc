#include "serializer/method_writer.h"

#include <algorithm>

#include "base/error.h"
#include "graph/reference/streaming.h"

namespace xg::serializer {
namespace {

using namespace graph;
using fb::BufferKind;

bool is_all_zero_bytes(Value constant) {
  bool is_zero = true;
  for_each_slab(constant, [&](const Tensor& slab) {
    const Bytes bytes = slab.bytes();
    is_zero = is_zero && (bytes.empty() || (bytes[0] == std::byte{0} &&
                                            std::ranges::equal(bytes.first(bytes.size() - 1), bytes.subspan(1))));
  });
  return is_zero;
}

}  // namespace

MethodWriter::MethodWriter(const std::string& name, Graph& graph, ProgramWriter& data, Written& written)
    : builder_(graph), users_(graph), data_(data), sizes_(graph, method_), written_(written) {
  method_.name = name;
  written_.results.clear();
  for (const Port& port : graph.inputs) {
    const uint32_t buffer = add_buffer(BufferKind::Input, port.value->dtype, port.value->shape);
    method_.inputs.push_back(port_for(port, buffer));
    place(port.value, View::dense(buffer, port.value->shape));
  }
}

uint32_t MethodWriter::add_buffer(BufferKind kind, DType dtype, const Shape& shape) {
  fb::BufferT& buffer = *method_.buffers.emplace_back(std::make_unique<fb::BufferT>());
  buffer.kind = kind;
  buffer.dtype = static_cast<fb::DType>(dtype);
  buffer.elements = sizes_.index_of(elements_.emplace_back(element_count(shape)));
  return static_cast<uint32_t>(method_.buffers.size() - 1);
}

std::unique_ptr<fb::PortT> MethodWriter::port_for(const Port& port, uint32_t buffer) {
  auto entry = std::make_unique<fb::PortT>();
  entry->name = port.name;
  entry->buffer = buffer;
  entry->shape = sizes_.indices_of(port.value->shape);
  if (port.quantization) {
    entry->quantization = std::make_unique<fb::QuantizationT>();
    entry->quantization->scale = port.quantization->scale;
    entry->quantization->zero_point = port.quantization->zero_point;
    entry->quantization->min = static_cast<int32_t>(port.quantization->range.min);
    entry->quantization->max = static_cast<int32_t>(port.quantization->range.max);
  }
  return entry;
}

View MethodWriter::view_of(Value value) {
  if (const auto found = views_.find(value); found != views_.end()) return found->second;
  const auto* state = value->as<State>();
  if (state == nullptr && element_count(value->shape) == 0) return views_[value] = allocate(value->dtype, value->shape);
  if (state == nullptr && !value->is_constant) fail(Code::kInternal, to_text(*value), " is read before it is computed");
  const uint32_t index =
      add_buffer(state != nullptr ? BufferKind::State : BufferKind::Constant, value->dtype, value->shape);
  const Value contents = state != nullptr ? builder_.constant(state->initial.tensor) : value;
  fb::BufferT& buffer = *method_.buffers[index];
  if (state != nullptr) buffer.name = state->name;
  buffer.is_seed = buffer.name == State::kSeedName;
  if (state == nullptr || !is_all_zero_bytes(contents)) buffer.data = std::make_unique<fb::Extent>(data_.add(contents));
  return views_[value] = View::dense(index, value->shape);
}

void MethodWriter::complete(Value value, const View& view, size_t output) {
  place(value, view);
  steps_[value] = static_cast<uint32_t>(method_.steps.size() - 1);
  const Size output_offset = output < last_outputs_.size() ? last_outputs_[output].offset : 0;
  written_.results.push_back({value, steps_[value], output, view.strides, view.offset, output_offset});
}

View MethodWriter::dense_view_of(Value value) {
  const View view = view_of(value);
  if (view.is_dense()) return view;
  const View dense = allocate(value->dtype, view.shape);
  copy(view, dense);
  return dense;
}

View MethodWriter::allocate(DType dtype, const Shape& shape) {
  return View::dense(add_buffer(BufferKind::Scratch, dtype, shape), shape);
}

View MethodWriter::allocate_result(Value value) {
  const Values& users = users_.of(value);
  const auto* permute = users_.count(value) == 1 && !users.empty() ? users[0]->as<Permute>() : nullptr;
  if (permute == nullptr || permute->order.back() != value->rank() - 1) return allocate(value->dtype, value->shape);
  return allocate(value->dtype, users[0]->shape).permuted(inverse_order(permute->order));
}

bool MethodWriter::is_whole_buffer(const View& view) const {
  return view.offset == 0 && view.is_dense() && element_count(view.shape) == elements_[view.buffer];
}

void MethodWriter::begin(const std::vector<const Origin*>& origins, const std::string& reason) {
  reason_ = reason;
  origins_.clear();
  for (const Origin* origin : origins) {
    const auto [entry, is_new] = origin_indices_.try_emplace(origin, method_.origins.size());
    origins_.push_back(entry->second);
    if (!is_new) continue;
    fb::OriginT& written = *method_.origins.emplace_back(std::make_unique<fb::OriginT>());
    written.node = origin->node;
    written.target = origin->target;
    written.module_ = origin->module;
    written.source = origin->source;
  }
}

void MethodWriter::add_any_step(fb::WorkUnion work, const std::vector<View>& inputs, const std::vector<View>& outputs) {
  fb::StepT& step = *method_.steps.emplace_back(std::make_unique<fb::StepT>());
  const auto add_operands = [&](const std::vector<View>& views, auto& operands) {
    for (const View& view : views) {
      fb::OperandT& operand = *operands.emplace_back(std::make_unique<fb::OperandT>());
      operand.buffer = view.buffer;
      operand.shape = sizes_.indices_of(view.shape);
      operand.strides = sizes_.indices_of(view.strides);
      operand.offset = sizes_.index_of(view.offset);
    }
  };
  add_operands(inputs, step.inputs);
  add_operands(outputs, step.outputs);
  last_outputs_ = outputs;
  step.origins = origins_;
  if (work.type == fb::Work::Delegate) {
    ++written_.delegate_steps;
  } else {
    step.reason = reason_;
    ++written_.kernel_steps;
    ++written_.kernels[fb::EnumNameWork(work.type)][reason_];
  }
  step.work = std::move(work);
}

void MethodWriter::add_output(const Port& port, const View& view) {
  method_.buffers[view.buffer]->kind = BufferKind::Output;
  method_.outputs.push_back(port_for(port, view.buffer));
}

}  // namespace xg::serializer
