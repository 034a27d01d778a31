#pragma once

// Random layers, as an XNNGraph for the fast paths and as a subgraph for XNNPACK itself.

#include <deque>
#include <limits>

#include "runtime/fast_paths/layer.h"
#include "test/runtime/kernels/harness.h"

struct xnn_runtime;

namespace xg::runtime::testing {

enum class Arithmetic : uint8_t { kFloat, kStatic, kStaticPerTensor, kDynamicInt8, kDynamicInt4, kDynamicGrouped };

struct LayerSpec {
  Arithmetic arithmetic;
  Layer::Kind kind;
  Shape input;
  std::vector<int64_t> out_channels;  // Of each layer that reads the input.
  Window vertical;
  Window horizontal;
  int64_t group = 32;
  int32_t zero_point = -128;
  double spread = 20;    // Of the input, in steps of its quantization. One in 200 values is far larger.
  bool extreme = false;  // Every input and weight is the lowest or the highest that it can be.
  bool bias = true;
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};

class LayerCase {
 public:
  explicit LayerCase(const LayerSpec& spec);

  const xnn::CheckedGraph& graph() const { return graph_; }
  const Tensor& input() const { return input_; }
  std::vector<Tensor> make_outputs() const;

  // The bytes stay with the case.
  const std::byte* pack(const FastPath& path);
  // Ready to invoke.
  std::shared_ptr<xnn_runtime> make_xnnpack(const std::vector<Tensor>& outputs) const;

 private:
  uint32_t add_constant(const Tensor& tensor);
  uint32_t add_value(xnn::Value value, const Shape& shape);
  void add_layer(uint32_t input, int64_t channels);
  Shape output_shape(int64_t channels) const;

  LayerSpec spec_;
  Tensor input_;
  xnn::CheckedGraph graph_;
  std::vector<Tensor> constants_;
  std::deque<flatbuffers::FlatBufferBuilder> tables_;
  std::deque<std::vector<std::byte>> packed_;
};

}  // namespace xg::runtime::testing
