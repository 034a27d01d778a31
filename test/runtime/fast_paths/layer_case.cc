#include "test/runtime/fast_paths/layer_case.h"

#include <xnnpack.h>

#include <algorithm>
#include <cmath>

#include "schema/xnn/xnn_graph_generated.h"

namespace xg::runtime::testing {
namespace {

using xnn::XNNDatatype;
using xnn::XNodeUnion;

// Some of XNNPACK's Arm kernels add two products in 16 bits, which overflows if all four factors are -128.
#if defined(__x86_64__)
constexpr double kLowestWeight = -128;
#else
constexpr double kLowestWeight = -127;
#endif

bool is_static(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::kStatic || arithmetic == Arithmetic::kStaticPerTensor;
}

double bell() { return random_real(-1, 1) + random_real(-1, 1) + random_real(-1, 1); }

// Long runs of one end of the range, which is where sums overflow.
Tensor extremes(DType dtype, const Shape& shape, double lowest, double highest, int64_t run) {
  Tensor tensor(dtype, shape);
  bool low = false;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (i % run == 0) low = random_int(0, 1) == 0;
    tensor.set(i, low ? lowest : highest);
  }
  return tensor;
}

Tensor make_input(const LayerSpec& spec) {
  const bool quantized = is_static(spec.arithmetic);
  const DType dtype = quantized ? DType::kI8 : DType::kF32;
  if (spec.extreme)
    return extremes(dtype, spec.input, quantized ? -128 : -1, quantized ? 127 : 1, spec.input.back() * 9 + 1);
  Tensor input(dtype, spec.input);
  for (int64_t i = 0; i < input.count(); ++i) {
    const double steps = random_int(0, 200) == 0 ? random_real(-1, 1) * (quantized ? 255 : 128) : bell() * spec.spread;
    input.set(i, quantized ? std::clamp(steps + spec.zero_point, -128.0, 127.0) : steps / 64);
  }
  return input;
}

void expect_success(xnn_status status) { EXPECT_EQ(status, xnn_status_success); }

uint32_t define_value(xnn_subgraph_t subgraph, const xnn::CheckedGraph& graph, const xnn::Value& value) {
  const std::vector<size_t> dims(value.shape.span().begin(), value.shape.span().end());
  const void* data = value.is_constant() ? graph.constants[value.constant].data : nullptr;
  const void* scales = value.scales != xnn::kNoId ? graph.constants[value.scales].data : nullptr;
  const auto type =
      value.datatype == XNNDatatype::qbint4 ? xnn_datatype_qbint4 : static_cast<xnn_datatype>(value.datatype);
  uint32_t id = 0;
  if (type == xnn_datatype_fp32) {
    expect_success(
        xnn_define_tensor_value(subgraph, type, dims.size(), dims.data(), data, value.external_id, value.flags, &id));
  } else if (type == xnn_datatype_qdint8) {
    expect_success(xnn_define_dynamically_quantized_tensor_value(subgraph, type, dims.size(), value.nonbatch_dims,
                                                                 dims.data(), value.external_id, 0, &id));
  } else if (type == xnn_datatype_qbint4) {
    expect_success(xnn_define_blockwise_quantized_tensor_value(subgraph, type, 8, static_cast<const uint16_t*>(scales),
                                                               2, 0, value.group_size, dims.data(), data,
                                                               value.external_id, 0, &id));
  } else if (scales != nullptr) {
    expect_success(xnn_define_channelwise_quantized_tensor_value_v2(
        subgraph, type, type == xnn_datatype_qcint4 ? 8 : 0, static_cast<const float*>(scales), dims.size(),
        value.channel_dim, dims.data(), data, value.external_id, 0, &id));
  } else {
    expect_success(xnn_define_quantized_tensor_value(subgraph, type, value.zero_point, value.scale, dims.size(),
                                                     dims.data(), data, value.external_id, value.flags, &id));
  }
  return id;
}

xnn_status define_node(xnn_subgraph_t subgraph, const xnn::Node& node, const std::vector<uint32_t>& ids) {
  const uint32_t input = ids[node.inputs[0]];
  const uint32_t output = ids[node.output];
  if (node.kind == XNodeUnion::XNNConvert)
    return xnn_define_unary(subgraph, xnn_unary_convert, nullptr, input, output, 0);
  const uint32_t filter = ids[node.inputs[1]];
  const uint32_t bias = node.input_count > 2 ? ids[node.inputs[2]] : XNN_INVALID_VALUE_ID;
  if (node.kind == XNodeUnion::XNNFullyConnected) {
    return xnn_define_fully_connected(subgraph, node.min, node.max, input, filter, bias, output, 0);
  }
  const auto& conv = node.as<xnn::ConvNode>();
  const auto define = [&](auto function, auto... channels) {
    return function(subgraph, conv.padding_top(), conv.padding_right(), conv.padding_bottom(), conv.padding_left(),
                    conv.kernel_height(), conv.kernel_width(), conv.subsampling_height(), conv.subsampling_width(),
                    conv.dilation_height(), conv.dilation_width(), 1, channels..., node.min, node.max, input, filter,
                    bias, output, 0);
  };
  return node.kind == XNodeUnion::XNNConv2d
             ? define(xnn_define_convolution_2d, conv.group_input_channels(), conv.group_output_channels())
             : define(xnn_define_depthwise_convolution_2d, conv.groups());
}

}  // namespace

LayerCase::LayerCase(const LayerSpec& spec) : spec_(spec), input_(make_input(spec)) {
  const bool quantized = is_static(spec.arithmetic);
  uint32_t input = add_value({.datatype = quantized ? XNNDatatype::qint8 : XNNDatatype::fp32,
                              .external_id = 0,
                              .flags = xnn::kExternalInput,
                              .scale = 0.02F,
                              .zero_point = quantized ? spec.zero_point : 0},
                             spec.input);
  if (spec.arithmetic >= Arithmetic::kDynamicInt8) {
    xnn::Node convert{.kind = XNodeUnion::XNNConvert, .input_count = 1, .inputs = {input}};
    const uint32_t inner_axes = spec.kind == Layer::Kind::kFullyConnected ? 1 : 3;
    input = convert.output = add_value({.datatype = XNNDatatype::qdint8, .nonbatch_dims = inner_axes}, spec.input);
    graph_.nodes.push_back(convert);
  }
  for (const int64_t channels : spec.out_channels) add_layer(input, channels);
}

uint32_t LayerCase::add_constant(const Tensor& tensor) {
  constants_.push_back(tensor);
  graph_.constants.push_back(
      {static_cast<uint64_t>(tensor.count()) * size_of(tensor.view().dtype), tensor.view().data});
  return static_cast<uint32_t>(constants_.size() - 1);
}

uint32_t LayerCase::add_value(xnn::Value value, const Shape& shape) {
  const auto index = static_cast<uint32_t>(graph_.values.size());
  value.shape = xnn::Shape::of(shape);
  graph_.values.push_back(value);
  if (value.external_id != xnn::kNoId) graph_.externals.push_back(index);
  return index;
}

Shape LayerCase::output_shape(int64_t channels) const {
  Shape shape = spec_.input;
  shape.back() = channels;
  for (int axis = 1; axis <= 2 && spec_.kind != Layer::Kind::kFullyConnected; ++axis) {
    const Window& window = axis == 1 ? spec_.vertical : spec_.horizontal;
    shape[axis] =
        (shape[axis] + window.before + window.after - (window.size - 1) * window.dilation - 1) / window.stride + 1;
  }
  return shape;
}

void LayerCase::add_layer(uint32_t input, int64_t channels) {
  const Window& down = spec_.vertical;
  const Window& across = spec_.horizontal;
  const bool depthwise = spec_.kind == Layer::Kind::kDepthwise;
  const bool quantized = is_static(spec_.arithmetic);
  const int64_t in_channels = spec_.input.back();
  const int64_t depth = down.size * across.size * (depthwise ? 1 : in_channels);
  const double unit = 1 / std::sqrt(static_cast<double>(depth));  // Keeps the outputs near 1.

  constexpr std::array kFilters{XNNDatatype::fp32,   XNNDatatype::qcint8, XNNDatatype::qint8,
                                XNNDatatype::qcint8, XNNDatatype::qcint4, XNNDatatype::qbint4};
  xnn::Value filter{.datatype = kFilters[static_cast<size_t>(spec_.arithmetic)], .channel_dim = depthwise ? 3U : 0U};
  const bool nibbles = spec_.arithmetic >= Arithmetic::kDynamicInt4;
  const Shape stored{channels, nibbles ? (depth + 1) / 2 : depth};
  if (spec_.arithmetic == Arithmetic::kFloat) {
    filter.constant = add_constant(Tensor::random(DType::kF32, stored, -2 * unit, 2 * unit));
  } else {
    const Tensor weights =
        spec_.extreme ? extremes(DType::kI8, stored, nibbles ? 0 : kLowestWeight, nibbles ? -1 : 127, stored[1])
                      : Tensor::random(DType::kI8, stored, kLowestWeight, 127);
    for (int64_t i = 1; i <= channels && nibbles && depth % 2 != 0; ++i) {
      weights.set(i * stored[1] - 1, (static_cast<int>(weights[i * stored[1] - 1]) & 15) + 128);
    }
    filter.constant = add_constant(weights);
    const double scale = (spec_.extreme ? unit * unit / 2 : unit) / (nibbles ? 4 : 64);
    if (spec_.arithmetic == Arithmetic::kStaticPerTensor) {
      filter.scale = static_cast<float>(scale);
    } else if (spec_.arithmetic == Arithmetic::kDynamicGrouped) {
      filter.group_size = static_cast<uint32_t>(spec_.group);
      filter.scales = add_constant(Tensor::random(DType::kBF16, {channels, depth / spec_.group}, scale / 2, scale));
    } else {
      filter.scales = add_constant(Tensor::random(DType::kF32, {channels}, scale / 2, scale));
    }
  }

  xnn::Node node{
      .kind = XNodeUnion::XNNFullyConnected, .input_count = 2, .inputs = {input}, .min = spec_.min, .max = spec_.max};
  Shape filter_shape{channels, depth};
  if (spec_.kind != Layer::Kind::kFullyConnected) {
    node.kind = depthwise ? XNodeUnion::XNNDepthwiseConv2d : XNodeUnion::XNNConv2d;
    node.family = xnn::Family::kConvolution;
    filter_shape = {depthwise ? 1 : channels, down.size, across.size, in_channels};
    flatbuffers::FlatBufferBuilder& builder = tables_.emplace_back();
    builder.Finish(xnn::CreateConvNode(builder, down.before, across.after, down.after, across.before, down.size,
                                       across.size, down.stride, across.stride, down.dilation, across.dilation,
                                       depthwise ? 1 : in_channels, depthwise ? 1 : channels,
                                       depthwise ? channels : 1));
    node.table = flatbuffers::GetRoot<xnn::ConvNode>(builder.GetBufferPointer());
  }
  node.inputs[1] = add_value(filter, filter_shape);
  if (spec_.bias) {
    xnn::Value bias{.datatype = XNNDatatype::fp32, .scale = 1};
    bias.constant = add_constant(Tensor::random(quantized ? DType::kI32 : DType::kF32, {channels},
                                                quantized ? -3000 : -1, quantized ? 3000 : 1));
    if (quantized) {
      bias.datatype = filter.scales != xnn::kNoId ? XNNDatatype::qcint32 : XNNDatatype::qint32;
      bias.scales = filter.scales;
    }
    node.inputs[node.input_count++] = add_value(bias, {channels});
  }
  node.output = add_value({.datatype = graph_.values[0].datatype,
                           .external_id = static_cast<uint32_t>(graph_.externals.size()),
                           .flags = xnn::kExternalOutput,
                           .scale = 0.021F,
                           .zero_point = quantized ? -9 : 0},
                          output_shape(channels));
  graph_.nodes.push_back(node);
}

std::vector<Tensor> LayerCase::make_outputs() const {
  std::vector<Tensor> outputs;
  for (const int64_t channels : spec_.out_channels) outputs.emplace_back(input_.view().dtype, output_shape(channels));
  return outputs;
}

const std::byte* LayerCase::pack(const FastPath& path) {
  std::vector<std::byte>& bytes = packed_.emplace_back(path.packed_size() + 64, std::byte{0xFF});
  std::byte* aligned = bytes.data() + -reinterpret_cast<uintptr_t>(bytes.data()) % 64;
  path.pack([&](uint32_t index) { return Bytes(graph_.constants[index].data, graph_.constants[index].size); }, aligned);
  return aligned;
}

std::shared_ptr<xnn_runtime> LayerCase::make_xnnpack(const std::vector<Tensor>& outputs) const {
  expect_success(xnn_initialize(nullptr));
  xnn_subgraph_t subgraph = nullptr;
  expect_success(xnn_create_subgraph(static_cast<uint32_t>(graph_.externals.size()), 0, &subgraph));
  std::vector<uint32_t> ids;
  for (const xnn::Value& value : graph_.values) ids.push_back(define_value(subgraph, graph_, value));
  for (const xnn::Node& node : graph_.nodes) expect_success(define_node(subgraph, node, ids));
  xnn_runtime_t runtime = nullptr;
  expect_success(xnn_create_runtime(subgraph, &runtime));
  xnn_delete_subgraph(subgraph);
  std::vector<xnn_external_value> externals{{0, input_.view().data}};
  for (const Tensor& output : outputs)
    externals.push_back({static_cast<uint32_t>(externals.size()), output.view().data});
  expect_success(xnn_setup_runtime(runtime, externals.size(), externals.data()));
  return {runtime, xnn_delete_runtime};
}

}  // namespace xg::runtime::testing
