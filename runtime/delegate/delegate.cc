#include "runtime/delegate/delegate.h"

#include <cpuinfo.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "runtime/fast_paths/table.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"
#include "schema/xnn/shapes.h"
#include "schema/xnn/validator.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::runtime {
namespace {

using xnn::Family;
using xnn::kNoId;
using xnn::XNNDatatype;

Result<xnn::CheckedGraph> check_graph(const schema::Container& container, const fb::Delegate& table,
                                      const xnn::Payload& payload) {
  using Entry = std::pair<std::string_view, const fb::DelegateConstant*>;
  std::vector<Entry> entries;
  for (uint32_t i = 0; i < length(table.constants()); ++i) {
    entries.emplace_back(table.constants()->Get(i)->key()->string_view(), table.constants()->Get(i));
  }
  std::sort(entries.begin(), entries.end());
  return xnn::validate(payload, [&](std::string_view key) -> std::optional<xnn::Constant> {
    const auto found = std::lower_bound(entries.begin(), entries.end(), Entry(key, nullptr));
    if (found == entries.end() || found->first != key) return std::nullopt;
    const Bytes bytes = container.bytes_of(*found->second->data());
    return xnn::Constant{bytes.size(), bytes.data(), static_cast<DType>(found->second->stored_as())};
  });
}

Status check_arguments(const xnn::CheckedGraph& graph, const fb::Method& method, const fb::Step& step) {
  const uint32_t inputs = step.inputs()->size();
  XG_TRY(invalid_unless(graph.externals.size() == inputs + step.outputs()->size(), "its XNNGraph takes ",
                        graph.externals.size(), " arguments, but the step has ", inputs + step.outputs()->size()));
  for (uint32_t i = 0; i < graph.externals.size(); ++i) {
    const uint32_t index = graph.externals[i];
    if (index == kNoId && i < inputs) continue;
    XG_TRY(invalid_unless(index != kNoId && graph.values[index].is_input() == (i < inputs), "its XNNGraph does not ",
                          i < inputs ? "read" : "write", " argument ", i));
    const fb::Operand& operand = i < inputs ? *step.inputs()->Get(i) : *step.outputs()->Get(i - inputs);
    const auto dtype = static_cast<DType>(method.buffers()->Get(operand.buffer())->dtype());
    const DType wanted = graph.values[index].argument_type();
    XG_TRY(invalid_unless(dtype == wanted, "argument ", i, " is ", name_of(dtype), ", but its XNNGraph has ",
                          name_of(wanted)));
    XG_TRY(invalid_unless(operand.shape()->size() <= xnn::kMaxDims, "argument ", i, " has too many axes"));
  }
  return {};
}

// Whether no axis of an input, other than its first, changes from call to call.
bool has_fixed_images(const fb::Method& method, const fb::Step& step) {
  for (const fb::Operand* input : *step.inputs()) {
    for (uint32_t axis = 1; axis < input->shape()->size(); ++axis) {
      if (method.sizes()->Get(input->shape()->Get(axis))->op() != fb::SizeOp::Constant) return false;
    }
  }
  return true;
}

// Whether a node's bounds can change its result. A ReLU often cannot, on a value that was quantized after it.
bool bounds_matter(const xnn::Node& node, const xnn::Value& output) {
  if (output.datatype != XNNDatatype::qint8 && output.datatype != XNNDatatype::quint8) return node.is_bounded();
  const DTypeInfo& range = info(xnn::storage_type(output.datatype));
  const auto quantized = [&](float bound) {
    return std::nearbyint(bound / output.scale) + static_cast<float>(output.zero_point);
  };
  return quantized(node.min) > static_cast<float>(range.lowest) ||
         quantized(node.max) < static_cast<float>(range.highest);
}

// ExecuTorch leaves an int8 ReLU6 as a node of its own, which the convolution before it can apply for nothing.
bool absorbs(const xnn::CheckedGraph& graph, const xnn::Node& layer, const xnn::Node& clamp) {
  const xnn::Value& from = graph.values[layer.output];
  const xnn::Value& to = graph.values[clamp.output];
  return clamp.kind == xnn::XNodeUnion::XNNClamp && clamp.inputs[0] == layer.output &&
         layer.family == Family::kConvolution && !layer.is_bounded() && from.datatype == XNNDatatype::qint8 &&
         to.datatype == from.datatype && to.scale == from.scale && to.zero_point == from.zero_point;
}

std::vector<Unit> form_units(const xnn::CheckedGraph& graph) {
  std::vector<uint32_t> readers(graph.values.size());
  for (const xnn::Node& node : graph.nodes) {
    for (const uint32_t input : node.used_inputs()) {
      if (input != kNoId) ++readers[input];
    }
  }
  for (const uint32_t external : graph.externals) {
    if (external != kNoId) ++readers[external];
  }
  std::vector<Unit> units;
  std::vector<const xnn::Node*> quantizers(graph.values.size());
  for (const xnn::Node& node : graph.nodes) {
    if (graph.values[node.output].datatype == XNNDatatype::qdint8) {
      quantizers[node.output] = &node;
    } else if (const xnn::Node* quantizer = quantizers[node.inputs[0]]) {
      // A product that does not directly follow a sibling of its own format quantizes their input again.
      const bool joins = !units.empty() && units.back().nodes[0].output == quantizer->output &&
                         node.family == Family::kFullyConnected && units.back().nodes.back().family == node.family &&
                         graph.input(units.back().nodes.back(), 1).datatype == graph.input(node, 1).datatype;
      if (!joins) units.push_back({.nodes = {*quantizer}});
      units.back().nodes.push_back(node);
    } else if (!units.empty() && absorbs(graph, units.back().nodes.back(), node) && readers[node.inputs[0]] == 1) {
      xnn::Node& layer = units.back().nodes.back();
      layer.output = node.output;
      layer.min = node.min;
      layer.max = node.max;
    } else {
      units.push_back({.nodes = {node}});
    }
    if ((node.family == Family::kBinary || node.family == Family::kMean) &&
        bounds_matter(node, graph.values[node.output])) {
      // These have no bounds of their own in XNNPACK, so their result is clamped in place.
      units.push_back({.nodes = {{.kind = xnn::XNodeUnion::XNNClamp,
                                  .family = Family::kUnary,
                                  .position = node.position,
                                  .input_count = 1,
                                  .inputs = {node.output},
                                  .output = node.output,
                                  .min = node.min,
                                  .max = node.max}}});
    }
  }
  return units;
}

// For the few layers that XNNPACK gets wrong on this CPU, and that no fast path takes.
Status check_xnnpack_can_run(const xnn::CheckedGraph& graph, const xnn::Node& node) {
  if (!has_packed_weights(graph, node)) return {};
  const xnn::Value& filter = graph.input(node, 1);
  XG_TRY(unsupported_unless(filter.datatype != XNNDatatype::qbint4 || this_cpu() != Cpu::kBeforeAvx2,
                            "without AVX2, 4-bit groups need a float32 input and output"));
#if CPUINFO_ARCH_X86_64
  XG_TRY(unsupported_unless(filter.datatype != XNNDatatype::qcint8 ||
                                graph.input(node, 0).datatype != XNNDatatype::fp32 || !cpuinfo_initialize() ||
                                cpuinfo_has_x86_sse4_1(),
                            "int8 weights on a float32 input need SSE4.1"));
#endif
  const bool multiplies_bytes = (filter.datatype == XNNDatatype::qint8 || filter.datatype == XNNDatatype::qcint8) &&
                                graph.input(node, 0).datatype != XNNDatatype::fp32;
  return unsupported_unless(!multiplies_bytes || this_cpu() != Cpu::kArm ||
                                !has_lowest_pair(filter, bytes_of(graph.constants[filter.constant]),
                                                 node.kind == xnn::XNodeUnion::XNNDepthwiseConv2d),
                            "this CPU's sums would overflow with weights of -128; quantize them from -127 to 127");
}

void list_operands(const xnn::CheckedGraph& graph, Unit& unit) {
  const auto add = [&](uint32_t value) {
    if (value != kNoId && graph.values[value].datatype != XNNDatatype::qdint8) unit.operands.push_back(value);
  };
  for (const xnn::Node& node : unit.nodes) {
    for (const uint32_t input : node.used_inputs().first(has_packed_weights(graph, node) ? 1 : node.input_count))
      add(input);
  }
  unit.input_count = unit.operands.size();
  for (const xnn::Node& node : unit.nodes) {
    add(node.output);
    add(node.index_output);
  }
}

}  // namespace

Bytes bytes_of(const xnn::Constant& constant) { return {constant.data, static_cast<size_t>(constant.size)}; }

bool has_packed_weights(const xnn::CheckedGraph& graph, const xnn::Node& node) {
  return (node.family == Family::kFullyConnected || node.family == Family::kConvolution) &&
         graph.has_constant_weights(node);
}

bool is_packed_by_each_runtime(const xnn::Node& node) { return node.kind == xnn::XNodeUnion::XNNDepthwiseConv2d; }

Result<std::unique_ptr<Delegate>> Delegate::load(const schema::Container& container, const fb::Method& method,
                                                 const fb::Step& step, ConstantStore& store, bool xnnpack_only) {
  const fb::Delegate& table = *step.work_as_Delegate();
  const auto keep = [&](Bytes flatbuffer) { return store.keep(flatbuffer, sizeof(int64_t)); };
  XG_ASSIGN(const xnn::Payload payload, xnn::parse_payload(container.bytes_of(*table.payload()), keep));
  auto delegate = std::make_unique<Delegate>();
  XG_ASSIGN(delegate->graph, check_graph(container, table, payload));
  XG_TRY(check_arguments(delegate->graph, method, step));
  delegate->units = form_units(delegate->graph);
  const bool has_fixed_image = has_fixed_images(method, step);
  std::vector<std::string> names;
  for (Unit& unit : delegate->units) {
    list_operands(delegate->graph, unit);
    std::vector<Layer> layers = find_layers(delegate->graph, unit.nodes);
    for (Layer& layer : layers) layer.has_fixed_image = has_fixed_image;
    const FastPathRow* row = choose_fast_path(layers, this_cpu(), xnnpack_only);
    if (row == nullptr) {
      for (const xnn::Node& node : unit.nodes)
        XG_TRY(check_xnnpack_can_run(delegate->graph, node).within(describe(node)));
      continue;
    }
    unit.fast_path = row->make(layers);
    unit.fast_path_name = row->name;
    if (std::find(names.begin(), names.end(), row->name) == names.end()) names.emplace_back(row->name);
  }
  delegate->fast_paths = join(names, ", ");
  return delegate;
}

Status Delegate::keep_constants(ConstantStore& store) {
  kept.resize(graph.constants.size());
  const auto keep = [&](uint32_t index) -> Status {
    if (index == kNoId) return {};
    XG_ASSIGN(const Bytes bytes,
              store.keep(bytes_of(graph.constants[index]), sizeof(float), graph.constants[index].stored_as));
    kept[index] = bytes.data();
    return {};
  };
  for (const Unit& unit : units) {
    for (const uint32_t value : unit.operands) XG_TRY(keep(graph.values[value].constant));
    if (unit.fast_path != nullptr) continue;
    // XNNPACK checks the scales of channels whenever it makes a runtime.
    for (const xnn::Node& node : unit.nodes) {
      for (const uint32_t value : node.used_inputs()) {
        if (graph.values[value].group_size == 0) XG_TRY(keep(graph.values[value].scales));
        if (is_packed_by_each_runtime(node)) XG_TRY(keep(graph.values[value].constant));
      }
    }
  }
  return {};
}

Status Delegate::infer_shapes(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                              std::span<xnn::Shape> shapes) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (graph.externals[i] == kNoId) continue;
    XG_TRY(invalid_unless(inputs[i].is_dense(), "its input ", i, " is not dense"));
    shapes[graph.externals[i]] = xnn::Shape::of(inputs[i].shape());
  }
  XG_TRY(xnn::infer_shapes(graph, shapes));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const xnn::Shape& shape = shapes[graph.externals[inputs.size() + i]];
    XG_TRY(invalid_unless(outputs[i].is_dense(), "its output ", i, " is not dense"));
    XG_TRY(invalid_unless(shape == xnn::Shape::of(outputs[i].shape()), "its XNNGraph gives output ", i, " the shape ",
                          shape.span(), ", but the step has ", outputs[i].shape()));
  }
  return {};
}

}  // namespace xg::runtime
