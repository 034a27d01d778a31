#include "schema/program/method_builder.h"

#include <algorithm>

#include "base/checked.h"
#include "base/limits.h"
#include "schema/require.h"
#include "schema/xnn/shape_rule.h"
#include "schema/xnn/shapes.h"

namespace xg::schema {
namespace {

using fb::SizeOp;
using xnn::kNoId;

struct SymbolicShape {
  size_t rank = 0;
  std::array<Size, xnn::kMaxDims> sizes{};
};

Size combine(SizeOp op, Size a, Size b, int64_t example) {
  MethodBuilder* builder = a.builder != nullptr ? a.builder : b.builder;
  return builder == nullptr ? Size(example) : builder->combine(op, a, b, example);
}

template <typename T>
void permute(std::vector<T>& entries, std::span<const size_t> order) {
  const std::vector<T> before = entries;
  std::transform(order.begin(), order.end(), entries.begin(), [&](size_t axis) { return before[axis]; });
}

}  // namespace

Size operator+(Size a, Size b) { return b == Size(0) ? a : combine(SizeOp::Add, a, b, a.example + b.example); }

Size operator*(Size a, Size b) {
  if (a == Size(1) || b == Size(1)) return a == Size(1) ? b : a;
  return combine(SizeOp::Multiply, a, b, a.example * b.example);
}

Size operator/(Size a, Size b) { return b == Size(1) ? a : combine(SizeOp::FloorDivide, a, b, a.example / b.example); }

Size broadcast(Size a, Size b) {
  if (a == b || b == Size(1) || (a.builder == nullptr && a != Size(1))) return a;
  if (a == Size(1) || b.builder == nullptr) return b;
  return combine(SizeOp::Maximum, a, b, std::max(a.example, b.example));
}

Size MethodBuilder::combine(SizeOp op, Size a, Size b, int64_t example) {
  Size size(example);
  size.builder = this;
  const uint32_t first = index_of(a);
  size.index = intern(op, first, index_of(b));
  return size;
}

uint32_t MethodBuilder::intern(SizeOp op, int64_t a, int64_t b) {
  const auto [entry, is_new] = interned_.try_emplace({op, a, b}, static_cast<uint32_t>(method_.sizes.size()));
  if (is_new) method_.sizes.emplace_back(op, a, b);
  return entry->second;
}

uint32_t MethodBuilder::index_of(Size size) {
  return size.builder != nullptr ? size.index : intern(SizeOp::Constant, size.example, 0);
}

std::vector<uint32_t> MethodBuilder::indices_of(std::span<const Size> sizes) {
  std::vector<uint32_t> indices;
  for (const Size size : sizes) indices.push_back(index_of(size));
  return indices;
}

Tensor MethodBuilder::add_buffer(fb::BufferKind kind, DType dtype, std::vector<Size> shape) {
  Size elements(1);
  for (const Size size : shape) elements = elements * size;
  fb::BufferT& buffer = *method_.buffers.emplace_back(std::make_unique<fb::BufferT>());
  buffer.kind = kind;
  buffer.dtype = static_cast<fb::DType>(dtype);
  buffer.elements = index_of(elements);
  return {static_cast<uint32_t>(method_.buffers.size() - 1), dtype, std::move(shape)};
}

std::unique_ptr<fb::OperandT> MethodBuilder::operand(const Tensor& tensor) {
  std::vector<Size> strides(tensor.shape.size(), Size(1));
  for (size_t axis = strides.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * tensor.shape[axis];
  auto operand = std::make_unique<fb::OperandT>();
  operand->buffer = tensor.buffer;
  operand->shape = indices_of(tensor.shape);
  operand->strides = indices_of(strides);
  operand->offset = index_of(Size(0));
  return operand;
}

std::unique_ptr<fb::PortT> MethodBuilder::port(const std::string& name, const Tensor& tensor) {
  auto port = std::make_unique<fb::PortT>();
  port->name = name;
  port->buffer = tensor.buffer;
  port->shape = indices_of(tensor.shape);
  return port;
}

fb::StepT& MethodBuilder::add_step(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  fb::StepT& step = *method_.steps.emplace_back(std::make_unique<fb::StepT>());
  for (const Tensor& input : inputs) step.inputs.push_back(operand(input));
  for (const Tensor& output : outputs) step.outputs.push_back(operand(output));
  return step;
}

Result<Tensor> MethodBuilder::add_input(const std::string& name, DType dtype, std::span<const int64_t> example,
                                        std::span<const int64_t> limits) {
  XG_TRY(invalid_unless(checked_product(example).value_or(INT64_MAX) <= kMaxTensorBytes, name, " has the shape ",
                        example));
  std::vector<Size> shape;
  for (uint32_t axis = 0; axis < example.size(); ++axis) {
    Size& size = shape.emplace_back(example[axis]);
    if (limits.empty() || limits[axis] <= 1 || example[axis] == 0) continue;
    fb::SymbolT& symbol = *method_.symbols.emplace_back(std::make_unique<fb::SymbolT>());
    symbol.name = cat(name, "_", axis);
    symbol.min = 1;
    symbol.max = limits[axis];
    symbol.example = example[axis];
    symbol.input = static_cast<uint32_t>(method_.inputs.size());
    symbol.axis = axis;
    size.builder = this;
    size.index = intern(SizeOp::Symbol, static_cast<int64_t>(method_.symbols.size() - 1), 0);
  }
  Tensor tensor = add_buffer(fb::BufferKind::Input, dtype, std::move(shape));
  method_.inputs.push_back(port(name, tensor));
  return tensor;
}

Tensor MethodBuilder::add_constant(DType dtype, std::vector<Size> shape, fb::Extent data) {
  Tensor tensor = add_buffer(fb::BufferKind::Constant, dtype, std::move(shape));
  method_.buffers.back()->data = std::make_unique<fb::Extent>(data);
  return tensor;
}

void MethodBuilder::add_output(const std::string& name, const Tensor& tensor) {
  method_.buffers[tensor.buffer]->kind = fb::BufferKind::Output;
  method_.outputs.push_back(port(name, tensor));
}

bool MethodBuilder::is_scratch(const Tensor& tensor) const {
  return method_.buffers[tensor.buffer]->kind == fb::BufferKind::Scratch;
}

void MethodBuilder::note_quantization(const Tensor& tensor, const xnn::Value& value) {
  if (value.scale <= 0) return;
  const auto source = copied_from_.find(tensor.buffer);
  fb::QuantizationT& quantization = quantizations_[source == copied_from_.end() ? tensor.buffer : source->second];
  quantization.scale = value.scale;
  quantization.zero_point = value.zero_point;
  quantization.min = static_cast<int32_t>(info(tensor.dtype).lowest);
  quantization.max = static_cast<int32_t>(info(tensor.dtype).highest);
}

Result<std::vector<Tensor>> MethodBuilder::add_delegate(const xnn::CheckedGraph& graph, fb::DelegateT delegate,
                                                        std::span<const Tensor> inputs) {
  XG_TRY(invalid_unless(inputs.size() <= graph.externals.size(), "its XNNGraph has too few arguments"));
  std::vector<xnn::Shape> examples = xnn::declared_shapes(graph);
  std::vector<SymbolicShape> shapes(examples.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    shapes[i].rank = examples[i].rank;
    std::transform(examples[i].sizes.begin(), examples[i].sizes.end(), shapes[i].sizes.begin(),
                   [](int64_t size) { return Size(size); });
  }
  for (size_t i = 0; i < graph.externals.size(); ++i) {
    const uint32_t index = graph.externals[i];
    if (index == kNoId && i < inputs.size()) continue;
    XG_TRY(invalid_unless(index != kNoId && graph.values[index].is_input() == (i < inputs.size()),
                          "its XNNGraph's arguments are not inputs followed by outputs"));
    if (i >= inputs.size()) continue;
    const std::vector<Size>& shape = inputs[i].shape;
    XG_TRY(
        unsupported_unless(shape.size() <= xnn::kMaxDims, "argument ", i, " has more than ", xnn::kMaxDims, " axes"));
    const DType wanted = xnn::storage_type(graph.values[index].datatype);
    XG_TRY(invalid_unless(inputs[i].dtype == wanted, "argument ", i, " is ", name_of(inputs[i].dtype),
                          ", but its XNNGraph has ", name_of(wanted)));
    examples[index] = {.rank = shape.size()};
    shapes[index] = {.rank = shape.size()};
    std::transform(shape.begin(), shape.end(), examples[index].sizes.begin(), [](Size size) { return size.example; });
    std::copy(shape.begin(), shape.end(), shapes[index].sizes.begin());
    note_quantization(inputs[i], graph.values[index]);
  }
  // With this passed, the ranks fit and no example overflows.
  XG_TRY(xnn::infer_shapes(graph, examples));
  for (const xnn::Node& node : graph.nodes) {
    shapes[node.output] = xnn::output_shape<SymbolicShape>(graph, node, shapes);
    if (node.index_output != kNoId) shapes[node.index_output] = shapes[node.output];
  }
  std::vector<Tensor> outputs;
  for (const uint32_t index : std::span(graph.externals).subspan(inputs.size())) {
    const auto& [rank, sizes] = shapes[index];
    outputs.push_back(add_buffer(fb::BufferKind::Scratch, graph.values[index].argument_type(),
                                 {sizes.begin(), sizes.begin() + rank}));
    note_quantization(outputs.back(), graph.values[index]);
  }
  add_step(inputs, outputs).work.Set(std::move(delegate));
  return outputs;
}

Tensor MethodBuilder::add_permuted_copy(const Tensor& tensor, std::span<const size_t> order) {
  std::vector<Size> shape = tensor.shape;
  permute(shape, order);
  Tensor copy = add_buffer(fb::BufferKind::Scratch, tensor.dtype, std::move(shape));
  copied_from_[copy.buffer] = tensor.buffer;
  fb::StepT& step = add_step({&tensor, 1}, {&copy, 1});
  permute(step.inputs[0]->shape, order);
  permute(step.inputs[0]->strides, order);
  step.work.Set(fb::CopyT());
  step.reason = "inputs and outputs are dense and row-major";
  return copy;
}

Tensor MethodBuilder::add_cast(const Tensor& tensor, DType dtype) {
  Tensor result = add_buffer(fb::BufferKind::Scratch, dtype, tensor.shape);
  fb::MapT map;
  map.code.emplace_back(fb::MapOp::Load, static_cast<fb::DType>(tensor.dtype), 0, 0, 0, 0);
  map.code.emplace_back(fb::MapOp::Cast, static_cast<fb::DType>(dtype), 0, 0, 0, 0);
  fb::StepT& step = add_step({&tensor, 1}, {&result, 1});
  step.work.Set(std::move(map));
  step.reason = cat("XNNPACK has no ", name_of(dtype));
  return result;
}

fb::ProgramT MethodBuilder::finish() {
  for (const auto* ports : {&method_.inputs, &method_.outputs}) {
    for (const auto& port : *ports) {
      const auto source = copied_from_.find(port->buffer);
      const auto found = quantizations_.find(source == copied_from_.end() ? port->buffer : source->second);
      if (found != quantizations_.end()) port->quantization = std::make_unique<fb::QuantizationT>(found->second);
    }
  }
  fb::ProgramT program;
  program.methods.push_back(std::make_unique<fb::MethodT>(std::move(method_)));
  return program;
}

}  // namespace xg::schema
