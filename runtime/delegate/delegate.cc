#include "runtime/delegate/delegate.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "schema/program_generated.h"
#include "schema/require.h"
#include "schema/xnn_graph_generated.h"
#include "schema/xnn_shapes.h"
#include "schema/xnn_validator.h"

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

std::vector<Unit> form_units(const xnn::CheckedGraph& graph) {
  std::vector<Unit> units;
  std::vector<const xnn::Node*> quantizers(graph.values.size());
  for (const xnn::Node& node : graph.nodes) {
    if (graph.values[node.output].datatype == XNNDatatype::qdint8) {
      quantizers[node.output] = &node;
    } else if (const xnn::Node* quantizer = quantizers[node.inputs[0]]) {
      // A product that does not follow its siblings directly quantizes their input again.
      const bool joins = !units.empty() && units.back().nodes[0].output == quantizer->output &&
                         node.family == Family::kFullyConnected && units.back().nodes.back().family == node.family;
      if (!joins) units.push_back({.nodes = {*quantizer}});
      units.back().nodes.push_back(node);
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

Status keep_constants(Delegate& delegate, ConstantStore& store) {
  const xnn::CheckedGraph& graph = delegate.graph;
  delegate.constants.resize(graph.values.size());
  for (const xnn::Node& node : graph.nodes) {
    for (const uint32_t index : node.used_inputs().first(has_packed_weights(graph, node) ? 1 : node.input_count)) {
      if (!graph.values[index].is_constant()) continue;
      const xnn::Constant& constant = graph.constants[graph.values[index].constant];
      XG_ASSIGN(const Bytes kept, store.keep(bytes_of(constant), constant.stored_as));
      delegate.constants[index] = kept.data();
    }
  }
  return {};
}

}  // namespace

Bytes bytes_of(const xnn::Constant& constant) { return {constant.data, static_cast<size_t>(constant.size)}; }

bool has_packed_weights(const xnn::CheckedGraph& graph, const xnn::Node& node) {
  return (node.family == Family::kFullyConnected || node.family == Family::kConvolution) &&
         graph.has_constant_weights(node);
}

Result<std::unique_ptr<Delegate>> Delegate::load(const schema::Container& container, const fb::Step& step,
                                                 ConstantStore& store, bool xnnpack_only) {
  const fb::Delegate& table = *step.work_as_Delegate();
  XG_ASSIGN(const Bytes bytes, store.keep(container.bytes_of(*table.payload())));
  XG_ASSIGN(const xnn::Payload payload, xnn::parse_payload(bytes));
  auto delegate = std::make_unique<Delegate>();
  delegate->flatbuffer = payload.flatbuffer;
  XG_ASSIGN(delegate->graph, check_graph(container, table, payload));
  XG_TRY(check_arguments(delegate->graph, *container.method, step));
  if (!xnnpack_only) delegate->fast_path = match_fast_path(delegate->graph);
  if (delegate->fast_path == nullptr) {
    delegate->units = form_units(delegate->graph);
    XG_TRY(keep_constants(*delegate, store));
  }
  return delegate;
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
