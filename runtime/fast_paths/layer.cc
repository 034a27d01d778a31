#include "runtime/fast_paths/layer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/checked.h"
#include "runtime/kernels/factories.h"
#include "schema/xnn_graph_generated.h"

namespace xg::runtime {
namespace {

using xnn::XNNDatatype;
using xnn::XNodeUnion;

// Larger layers are left to XNNPACK, so that no arithmetic here can overflow.
constexpr int64_t kLargestWindow = 1 << 10;
constexpr int64_t kLargestDepth = 1 << 20;
constexpr int64_t kMostChannels = 1 << 24;

bool is_modest(const Window& window) {
  return std::max({window.size, window.stride, window.dilation, window.before, window.after}) <= kLargestWindow;
}

std::optional<Layer> read_layer(const xnn::CheckedGraph& graph, const xnn::Node& node, const xnn::Value& input) {
  const bool depthwise = node.kind == XNodeUnion::XNNDepthwiseConv2d;
  const bool convolves = depthwise || node.kind == XNodeUnion::XNNConv2d;
  if ((!convolves && node.kind != XNodeUnion::XNNFullyConnected) || node.flags != 0) return std::nullopt;
  Layer layer{.input = input,
              .filter = graph.values[node.inputs[1]],
              .output = graph.values[node.output],
              .min = node.min,
              .max = node.max};
  if (!input.is_input() || !layer.filter.is_constant() || !layer.output.is_output()) return std::nullopt;
  if (node.input_count > 2) {
    const xnn::Value& bias = graph.values[node.inputs[2]];
    if (!bias.is_constant() || (bias.datatype == XNNDatatype::fp32) != (input.datatype == XNNDatatype::fp32)) {
      return std::nullopt;
    }
    layer.bias = bias.constant;
  }
  if (convolves) {
    const auto& conv = node.as<xnn::ConvNode>();
    if (depthwise ? conv.group_input_channels() != 1 || conv.group_output_channels() != 1 : conv.groups() != 1) {
      return std::nullopt;
    }
    layer.kind = depthwise ? Layer::Kind::kDepthwise : Layer::Kind::kConvolution;
    layer.vertical = {conv.kernel_height(), conv.subsampling_height(), conv.dilation_height(), conv.padding_top(),
                      conv.padding_bottom()};
    layer.horizontal = {conv.kernel_width(), conv.subsampling_width(), conv.dilation_width(), conv.padding_left(),
                        conv.padding_right()};
    layer.in_channels = depthwise ? conv.groups() : conv.group_input_channels();
    layer.out_channels = depthwise ? conv.groups() : conv.group_output_channels();
  } else if (layer.filter.shape.rank == 2) {
    layer.out_channels = layer.filter.shape[0];
    layer.in_channels = layer.filter.shape[1];
  }
  const bool modest = is_modest(layer.vertical) && is_modest(layer.horizontal) && layer.in_channels <= kLargestDepth &&
                      layer.depth() > 0 && layer.depth() <= kLargestDepth && layer.out_channels > 0 &&
                      layer.out_channels <= kMostChannels;
  return modest ? std::optional(layer) : std::nullopt;
}

int64_t output_length(const Window& window, int64_t input) {
  const int64_t spare = input + window.before + window.after - (window.size - 1) * window.dilation - 1;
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

std::vector<Layer> find_layers(const xnn::CheckedGraph& graph) {
  if (graph.nodes.empty()) return {};
  const xnn::Node& first = graph.nodes[0];
  const xnn::Value& input = graph.values[first.inputs[0]];
  const xnn::Value& result = graph.values[first.output];
  const bool dynamic = first.kind == XNodeUnion::XNNConvert && input.datatype == XNNDatatype::fp32 &&
                       result.datatype == XNNDatatype::qdint8;
  if (!dynamic && graph.nodes.size() > 1) return {};
  std::vector<Layer> layers;
  for (const xnn::Node& node : std::span(graph.nodes).subspan(dynamic ? 1 : 0)) {
    const std::optional<Layer> layer = read_layer(graph, node, input);
    if (!layer || layer->output.datatype != input.datatype) return {};
    const bool float_filter = layer->filter.datatype == XNNDatatype::fp32;
    const bool may_share = layer->kind == Layer::Kind::kFullyConnected || graph.nodes.size() == 2;
    if (dynamic ? !may_share || layer->kind == Layer::Kind::kDepthwise || node.inputs[0] != first.output
                : float_filter != (input.datatype == XNNDatatype::fp32)) {
      return {};
    }
    layers.push_back(*layer);
  }
  return layers;
}

Result<Extents> measure(const Layer& layer, const StepContext& context) {
  const size_t inputs = context.inputs.size();
  XG_TRY(expect(context,
                layer.input.external_id < inputs && layer.output.external_id >= inputs &&
                    layer.output.external_id < inputs + context.outputs.size(),
                "the delegate has the wrong number of operands"));
  const TensorView& input = context.inputs[layer.input.external_id];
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
