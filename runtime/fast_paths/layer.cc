#include "runtime/fast_paths/layer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/checked.h"
#include "runtime/kernels/support/operands.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::runtime {
namespace {

using xnn::XNNDatatype;
using xnn::XNodeUnion;

// Larger layers are left to XNNPACK, so that no arithmetic here can overflow.
constexpr int64_t kLargestWindow = 1 << 10;
constexpr int64_t kLargestDepth = 1 << 20;
constexpr int64_t kLargestFloatDepth = 1 << 24;
constexpr int64_t kMostChannels = 1 << 24;

struct Datatypes {
  XNNDatatype operand;  // What the node reads.
  XNNDatatype filter;
  Layer::Arithmetic arithmetic;
};

constexpr Datatypes kDatatypes[] = {
    {XNNDatatype::fp32, XNNDatatype::fp32, Layer::Arithmetic::kFloat},
    {XNNDatatype::qint8, XNNDatatype::qint8, Layer::Arithmetic::kStaticInt8},
    {XNNDatatype::qint8, XNNDatatype::qcint8, Layer::Arithmetic::kStaticInt8},
    {XNNDatatype::qdint8, XNNDatatype::qcint8, Layer::Arithmetic::kDynamicInt8},
    {XNNDatatype::qdint8, XNNDatatype::qcint4, Layer::Arithmetic::kDynamicInt4},
    {XNNDatatype::qdint8, XNNDatatype::qbint4, Layer::Arithmetic::kGroupedInt4},
};

bool is_modest(const Window& window) {
  return std::max({window.size, window.stride, window.dilation, window.before, window.after}) <= kLargestWindow;
}

bool is_modest(const Layer& layer) {
  const int64_t deepest = layer.arithmetic == Layer::Arithmetic::kFloat ? kLargestFloatDepth : kLargestDepth;
  return is_modest(layer.vertical) && is_modest(layer.horizontal) && layer.in_channels <= deepest &&
         layer.depth() > 0 && layer.depth() <= deepest && layer.out_channels > 0 && layer.out_channels <= kMostChannels;
}

void read_windows(const xnn::Node& node, Layer& layer) {
  const auto window = [](const xnn::Window& w) { return Window{w.size, w.stride, w.dilation, w.before, w.after}; };
  const auto [down, across] = xnn::windows_of(node);
  layer.vertical = window(down);
  layer.horizontal = window(across);
}

// False unless the filter and the bias are constants, of datatypes that some path may take.
bool read_weights(const xnn::CheckedGraph& graph, const xnn::Node& node, Layer& layer) {
  layer.filter = graph.input(node, 1);
  const auto* row = std::find_if(std::begin(kDatatypes), std::end(kDatatypes), [&](const Datatypes& types) {
    return types.operand == graph.input(node, 0).datatype && types.filter == layer.filter.datatype;
  });
  if (row == std::end(kDatatypes) || !graph.has_constant_weights(node)) return false;
  layer.arithmetic = row->arithmetic;
  const xnn::Constant& weights = graph.constants[layer.filter.constant];
  layer.weights = {weights.data, static_cast<size_t>(weights.size)};
  layer.stored_as = weights.stored_as;
  if (node.input_count > 2) layer.bias = graph.input(node, 2).constant;
  if (layer.bias == layer.filter.constant && is_half(layer.stored_as)) return false;  // It would be wanted both ways.
  return (layer.filter.datatype != XNNDatatype::qint8 || layer.filter.zero_point == 0) &&
         (node.input_count == 2 || (graph.input(node, 2).datatype == XNNDatatype::fp32) == layer.takes_floats());
}

std::optional<Layer> read_layer(const xnn::CheckedGraph& graph, const xnn::Node& node, const xnn::Value& input) {
  Layer layer{.input = input, .output = graph.values[node.output], .min = node.min, .max = node.max};
  const bool takes_floats = input.datatype == XNNDatatype::fp32;
  if (layer.output.datatype != input.datatype || node.flags != 0) return std::nullopt;
  if (node.kind == XNodeUnion::XNNMaxPooling2d && takes_floats) {
    layer.kind = Layer::Kind::kMaxPool;
    read_windows(node, layer);
    return layer;
  }
  const bool depthwise = node.kind == XNodeUnion::XNNDepthwiseConv2d;
  const bool convolves = depthwise || node.kind == XNodeUnion::XNNConv2d;
  if (!convolves && node.kind != XNodeUnion::XNNFullyConnected) return std::nullopt;
  if (!read_weights(graph, node, layer) || layer.takes_floats() != takes_floats) return std::nullopt;
  if (convolves) {
    const auto& conv = node.as<xnn::ConvNode>();
    if (depthwise ? conv.group_input_channels() != 1 || conv.group_output_channels() != 1 : conv.groups() != 1) {
      return std::nullopt;
    }
    layer.kind = depthwise ? Layer::Kind::kDepthwise : Layer::Kind::kConvolution;
    read_windows(node, layer);
    layer.in_channels = depthwise ? conv.groups() : conv.group_input_channels();
    layer.out_channels = depthwise ? conv.groups() : conv.group_output_channels();
  } else if (layer.filter.shape.rank == 2) {
    layer.out_channels = layer.filter.shape[0];
    layer.in_channels = layer.filter.shape[1];
  }
  return is_modest(layer) ? std::optional(layer) : std::nullopt;
}

int64_t output_length(const Window& window, int64_t input) {
  const int64_t spare = input + window.before + window.after - window.span();
  return spare < 0 ? -1 : spare / window.stride + 1;
}

template <int64_t kBytes>
void copy_short_runs(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride, int64_t count) {
  for (; count > 0; --count, to += to_stride, from += from_stride) std::memcpy(to, from, kBytes);
}

// Windows of few channels are too short to repay a call to memcpy. May write up to 15 bytes too many after each run.
void copy_runs(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride, int64_t count,
               int64_t bytes) {
  static constexpr std::array kShort{copy_short_runs<16>, copy_short_runs<32>, copy_short_runs<48>,
                                     copy_short_runs<64>, copy_short_runs<80>, copy_short_runs<96>};
  if (bytes <= std::ssize(kShort) * 16) {
    kShort[(bytes - 1) / 16](to, to_stride, from, from_stride, count);
    return;
  }
  for (; count > 0; --count, to += to_stride, from += from_stride) std::memcpy(to, from, bytes);
}

}  // namespace

std::pair<int64_t, int64_t> Window::inner_outputs(int64_t inputs, int64_t outputs) const {
  const int64_t begin = std::min(ceil_div(before, stride), outputs);
  return {begin, std::clamp(floor_div(inputs - 1 - source(0, size - 1), stride) + 1, begin, outputs)};
}

void Layer::read_filter_scales(const ConstantLookup& constants, float* scales) const {
  if (filter.scales == xnn::kNoId) {
    std::fill_n(scales, out_channels, filter.scale);
  } else {
    std::memcpy(scales, constants(filter.scales).data(), out_channels * sizeof(float));
  }
}

void Layer::read_bias(const ConstantLookup& constants, void* to) const {
  if (bias != xnn::kNoId) std::memcpy(to, constants(bias).data(), out_channels * sizeof(float));
}

std::vector<Layer> find_layers(const xnn::CheckedGraph& graph, std::span<const xnn::Node> nodes) {
  const xnn::Value& input = graph.input(nodes[0], 0);
  std::vector<Layer> layers;
  for (const xnn::Node& node : nodes.subspan(nodes.size() > 1 ? 1 : 0)) {
    const std::optional<Layer> layer = read_layer(graph, node, input);
    if (!layer) return {};
    layers.push_back(*layer);
    layers.back().position = layers.size() - 1;
  }
  return layers;
}

bool has_lowest_pair(const xnn::Value& filter, Bytes weights, bool is_depthwise) {
  const auto channels = static_cast<size_t>(is_depthwise ? filter.shape.from_end(0) : filter.shape[0]);
  std::vector<bool> has_one(channels);
  for (size_t at = 0; at < weights.size(); ++at) {
    const void* found = std::memchr(&weights[at], INT8_MIN, weights.size() - at);
    if (found == nullptr) break;
    at = static_cast<size_t>(static_cast<const std::byte*>(found) - weights.data());
    const size_t channel = is_depthwise ? at % channels : at * channels / weights.size();
    if (has_one[channel]) return true;
    has_one[channel] = true;
  }
  return false;
}

Result<Extents> measure(const Layer& layer, const StepContext& context) {
  XG_TRY(expect(context, context.inputs.size() == 1 && layer.position < context.outputs.size(),
                "the layer has the wrong number of operands"));
  const TensorView& input = context.inputs[0];
  const TensorView& output = layer.output_in(context);
  const DType dtype = xnn::storage_type(layer.input.datatype);
  XG_TRY(expect(context,
                input.dtype == dtype && output.dtype == dtype && input.is_dense() && output.is_dense() &&
                    input.rank > 0 && output.rank > 0 && last_size(input) == layer.in_channels &&
                    last_size(output) == layer.out_channels,
                "the operands are not dense, or lack the dtype or the channels of the XNNGraph"));
  if (layer.kind == Layer::Kind::kFullyConnected) {
    XG_TRY(expect(context, same(leading_shape(input), leading_shape(output)), "a product keeps its input's rows"));
    return Extents{.batch = input.elements() / layer.in_channels};
  }
  const Extents extents{input.sizes[0], input.sizes[1], input.sizes[2], output.sizes[1], output.sizes[2]};
  XG_TRY(expect(context,
                input.rank == 4 && std::max(extents.in_height, extents.in_width) <= kMaxTensorBytes &&
                    has_shape(output, {extents.batch, output_length(layer.vertical, extents.in_height),
                                       output_length(layer.horizontal, extents.in_width), layer.out_channels}),
                "the convolution does not give the output's shape"));
  return extents;
}

void gather_windows(const Layer& layer, const Extents& extents, const TensorView& input, int64_t first, int64_t count,
                    int padding, void* to, int64_t stride) {
  const Window vertical = layer.vertical;
  const Window horizontal = layer.horizontal;
  const int64_t pixel = layer.in_channels * static_cast<int64_t>(size_of(input.dtype));
  const int64_t run = horizontal.size * pixel;
  const int64_t in_width = extents.in_width;
  const int64_t in_height = extents.in_height;
  const auto [inner_begin, inner_end] = horizontal.inner_outputs(in_width, extents.width);
  // One row of the output at a time, tap row by tap row.
  for (int64_t done = 0; done < count;) {
    const int64_t line = (first + done) / extents.width;
    const int64_t begin = (first + done) % extents.width;
    const int64_t end = std::min(extents.width, begin + count - done);
    for (int64_t tap = 0; tap < vertical.size; ++tap) {
      const int64_t y = vertical.source(line % extents.height, tap);
      const bool inside = y >= 0 && y < in_height;
      const std::byte* row = input.data + (line / extents.height * in_height + (inside ? y : 0)) * in_width * pixel;
      std::byte* target = static_cast<std::byte*>(to) + done * stride + tap * run;
      const auto copy_padded = [&](int64_t from, int64_t until) {
        for (int64_t column = from; column < until; ++column) {
          for (int64_t i = 0; i < horizontal.size; ++i) {
            const int64_t x = horizontal.source(column, i);
            std::byte* place = target + (column - begin) * stride + i * pixel;
            if (inside && x >= 0 && x < in_width) {
              copy_runs(place, 0, row + x * pixel, 0, 1, pixel);
            } else {
              std::memset(place, padding, pixel);
            }
          }
        }
      };
      const bool has_runs = inside && horizontal.dilation == 1;
      const int64_t runs_begin = has_runs ? std::clamp(inner_begin, begin, end) : end;
      const int64_t runs_end = std::clamp(inner_end, runs_begin, end);
      copy_padded(begin, runs_begin);
      if (runs_begin < runs_end) {
        copy_runs(target + (runs_begin - begin) * stride, stride, row + horizontal.source(runs_begin, 0) * pixel,
                  horizontal.stride * pixel, runs_end - runs_begin, run);
      }
      copy_padded(runs_end, end);
    }
    done += end - begin;
  }
}

}  // namespace xg::runtime
