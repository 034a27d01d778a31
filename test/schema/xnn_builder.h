#pragma once

// Writes XNNGraphs by hand, sound or not.

#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "schema/xnn/payload.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::test {

using Dims = std::vector<uint32_t>;
using Kind = xnn::XNodeUnion;
using Datatype = xnn::XNNDatatype;

class XnnBuilder {
 public:
  XnnBuilder() { graph.constant_data.push_back(std::make_unique<xnn::ConstantDataOffsetT>()); }

  xnn::XNNGraphT graph;
  std::vector<std::byte> constants;

  uint32_t value(const Dims& dims = {}, Datatype datatype = Datatype::fp32) {
    xnn::XNNTensorValueT tensor;
    tensor.datatype = datatype;
    tensor.dims = dims;
    tensor.external_id = xnn::kNoId;
    tensor.id_out = static_cast<uint32_t>(graph.xvalues.size());
    graph.xvalues.emplace_back(std::make_unique<xnn::XValueT>())->xvalue_union.Set(std::move(tensor));
    return static_cast<uint32_t>(graph.xvalues.size() - 1);
  }

  xnn::XNNTensorValueT& tensor(uint32_t id) {
    xnn::XValueUnionUnion& entry = graph.xvalues[id]->xvalue_union;
    return entry.AsXNNTensorValue() != nullptr ? *entry.AsXNNTensorValue()
                                               : *entry.AsXNNQuantizedTensorValue()->tensor_value;
  }

  // Inputs must be made before outputs.
  uint32_t input(const Dims& dims, Datatype datatype = Datatype::fp32) {
    return external(value(dims, datatype), xnn::kExternalInput);
  }
  uint32_t output(uint32_t id) { return external(id, xnn::kExternalOutput); }

  template <typename T>
  uint32_t data(const std::vector<T>& values) {
    auto& entry = *graph.constant_data.emplace_back(std::make_unique<xnn::ConstantDataOffsetT>());
    entry.offset = constants.size();
    entry.size = values.size() * sizeof(T);
    const auto bytes = std::as_bytes(std::span(values));
    constants.insert(constants.end(), bytes.begin(), bytes.end());
    constants.resize((constants.size() + 15) / 16 * 16);
    return static_cast<uint32_t>(graph.constant_data.size() - 1);
  }

  template <typename T>
  uint32_t constant(const Dims& dims, const std::vector<T>& values, Datatype datatype = Datatype::fp32) {
    const uint32_t id = value(dims, datatype);
    tensor(id).constant_buffer_idx = data(values);
    return id;
  }

  uint32_t named(const Dims& dims, const std::string& key) {
    const uint32_t id = constant(dims, std::vector<float>());
    graph.constant_data.back()->named_key = key;
    return id;
  }

  uint32_t per_tensor(uint32_t id, float scale, int32_t zero_point = 0) {
    return quantize(id, xnn::PerTensorQuantT{{}, scale, zero_point});
  }
  uint32_t per_channel(uint32_t id, const std::vector<float>& scales, int32_t axis = 0) {
    return quantize(id, xnn::PerChannelQuantT{{}, {}, axis, data(scales), static_cast<uint32_t>(scales.size())});
  }
  uint32_t per_group(uint32_t id, const std::vector<uint16_t>& scales, int32_t group) {
    return quantize(
        id, xnn::PerChannelGroupQuantT{{}, {}, 0, group, {}, data(scales), static_cast<uint32_t>(scales.size())});
  }

  template <typename Parameters>
  uint32_t quantize(uint32_t id, Parameters parameters) {
    xnn::XNNQuantizedTensorValueT quantized;
    quantized.tensor_value = std::make_unique<xnn::XNNTensorValueT>(tensor(id));
    quantized.quant_params.Set(std::move(parameters));
    graph.xvalues[id]->xvalue_union.Set(std::move(quantized));
    return id;
  }

  // Adds a node, and returns its result: `out`, or a new fp32 value.
  template <typename Table>
  uint32_t node(Kind kind, Table table, uint32_t out = xnn::kNoId) {
    if (out == xnn::kNoId) out = value();
    if constexpr (requires { table.output_id; }) {
      table.output_id = out;
    } else {
      table.output_value_id = out;
    }
    auto& entry = graph.xnodes.emplace_back(std::make_unique<xnn::XNodeT>())->xnode_union;
    entry.type = kind;
    entry.value = new Table(std::move(table));
    return out;
  }

  void bound_last_node(float min, float max) {
    graph.xnodes.back()->output_min_max = std::make_unique<xnn::OutputMinMaxT>(xnn::OutputMinMaxT{{}, min, max});
  }

  uint32_t unary(Kind kind, uint32_t x, uint32_t out = xnn::kNoId) { return node(kind, xnn::UnaryNodeT{{}, x}, out); }
  uint32_t binary(Kind kind, uint32_t a, uint32_t b, uint32_t out = xnn::kNoId) {
    return node(kind, xnn::BinaryNodeT{{}, a, b}, out);
  }
  uint32_t linear(uint32_t x, uint32_t filter, uint32_t bias = xnn::kNoId, uint32_t flags = 0,
                  uint32_t out = xnn::kNoId) {
    return node(Kind::XNNFullyConnected, xnn::FullyConnectedNodeT{{}, x, filter, bias, 0, flags}, out);
  }
  uint32_t reshape(uint32_t x, const Dims& shape) {
    return node(Kind::XNNStaticReshape, xnn::ReshapeNodeT{{}, 0, shape, x});
  }
  uint32_t dynamic_int8(uint32_t x, int32_t axes = 1) {
    return unary(Kind::XNNConvert, x, quantize(value({}, Datatype::qdint8), xnn::PerTokenDynamicQuantT{{}, axes}));
  }

  // 3 x 3, with padding 1.
  static xnn::ConvNodeT convolution(uint32_t x, uint32_t filter, uint32_t in, uint32_t out, uint32_t groups = 1,
                                    uint32_t stride = 1) {
    return {{}, 1, 1, 1, 1, 3, 3, stride, stride, 1, 1, in, out, groups, 0, 0, x, filter, xnn::kNoId};
  }
  static xnn::PoolNodeT pool(uint32_t x, uint32_t window, uint32_t padding = 0) {
    return {{}, padding, padding, padding, padding, window, window, 1, 1, 1, 1, x};
  }

  std::vector<std::byte> flatbuffer(const char* identifier = "XN01") const {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(xnn::XNNGraph::Pack(builder, &graph), identifier);
    const auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
    return {bytes.begin(), bytes.end()};
  }
  std::vector<std::byte> payload() const { return xnn::write_payload(flatbuffer(), constants); }

 private:
  uint32_t external(uint32_t id, uint32_t flags) {
    tensor(id).flags = flags;
    tensor(id).external_id = graph.num_externs++;
    return id;
  }
};

}  // namespace xg::test
