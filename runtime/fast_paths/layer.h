#pragma once

// A convolution, a fully connected node or a max pool, as the fast paths see it.

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "runtime/fast_paths/fast_path.h"
#include "schema/xnn/checked_graph.h"

namespace xg::runtime {

// A convolution's window along one axis.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // Padding.
  int64_t after = 0;

  bool is_point() const { return size == 1 && stride == 1 && before == 0 && after == 0; }
  int64_t span() const { return (size - 1) * dilation + 1; }
  int64_t source(int64_t output, int64_t tap) const { return output * stride + tap * dilation - before; }
  // The range of outputs whose windows need no padding.
  std::pair<int64_t, int64_t> inner_outputs(int64_t inputs, int64_t outputs) const;
};

struct Layer {
  enum class Kind : uint8_t { kFullyConnected, kConvolution, kDepthwise, kMaxPool };
  // Static int8 takes and gives integers. The others take and give floats.
  enum class Arithmetic : uint8_t { kFloat, kStaticInt8, kDynamicInt8, kDynamicInt4, kGroupedInt4 };

  Kind kind = Kind::kFullyConnected;
  Arithmetic arithmetic = Arithmetic::kFloat;
  size_t position = 0;          // Among the layers that share the input.
  bool has_fixed_image = true;  // Otherwise the shapes below are only those of an example.
  Window vertical;
  Window horizontal;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  xnn::Value input;  // The step's input, before any dynamic quantization.
  xnn::Value filter;
  xnn::Value output;
  Bytes weights;                  // The filter's, in the file. Only for choosing a path.
  DType stored_as = DType::kF32;  // Of a float filter.
  uint32_t bias = xnn::kNoId;     // A constant.
  float min = 0;
  float max = 0;

  bool takes_floats() const { return arithmetic != Arithmetic::kStaticInt8; }
  int64_t taps() const { return vertical.size * horizontal.size; }
  int64_t depth() const { return taps() * in_channels; }
  // Whether each row of the input is a row of the product.
  bool is_pointwise() const { return vertical.is_point() && horizontal.is_point(); }

  const TensorView& output_in(const StepContext& context) const { return context.outputs[position]; }
  // The scale of an output channel's weights, if the filter has one scale for each or one for all.
  void read_filter_scales(const ConstantLookup& constants, float* scales) const;
  // The bias has 32 bits, float or integer. Without one, nothing is written.
  void read_bias(const ConstantLookup& constants, void* to) const;
};

// The layers of `nodes`, if that is a single one, or one conversion to qdint8 and the convolution or the fully
// connected nodes that read it. Otherwise none.
std::vector<Layer> find_layers(const xnn::CheckedGraph& graph, std::span<const xnn::Node> nodes);

// Whether one output channel of an int8 filter has two weights of -128. Some of XNNPACK's kernels add two products
// in 16 bits, which overflows if both inputs are -128 too. A depthwise filter has its channels last.
bool has_lowest_pair(const xnn::Value& filter, Bytes weights, bool is_depthwise);

// A layer's sizes for given operands. The rows of a fully connected layer count as a batch of single pixels.
struct Extents {
  int64_t batch = 0;
  int64_t in_height = 1;
  int64_t in_width = 1;
  int64_t height = 1;
  int64_t width = 1;

  int64_t rows() const { return batch * height * width; }
};

// Fails unless the step's operands suit the layer.
Result<Extents> measure(const Layer& layer, const StepContext& context);

// Copies the windows of `count` output pixels to rows that lie `stride` bytes apart. Padding is filled with a byte.
void gather_windows(const Layer& layer, const Extents& extents, const TensorView& input, int64_t first, int64_t count,
                    int padding, void* to, int64_t stride);

}  // namespace xg::runtime
