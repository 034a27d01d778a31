#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "graph/builder.h"
#include "graph/queries.h"
#include "visitors/piece.h"
#include "visitors/visitors.h"

namespace xg::visitors {

using enum xnn::XNodeUnion;

// Thrown by a visitor: why XNNPACK cannot run its node.
struct Refusal {
  std::string reason;
};

template <typename... Pieces>
void decline_unless(bool condition, const Pieces&... pieces) {
  if (!condition) throw Refusal{cat(pieces...)};
}

// What a visitor writes to. The piece's result may lie beyond the visited node, past an activation and a Quantize,
// and the builder applies those.
class XnnBuilder : public graph::Builder {
 public:
  struct Target {
    graph::Value result;
    Bounds bounds;
    std::optional<graph::PortQuantization> quantization;
  };

  XnnBuilder(graph::Graph& graph, Mode mode, graph::Value node, const Target& target);

  Mode mode() const { return mode_; }
  const std::optional<graph::PortQuantization>& result_quantization() const { return target_.quantization; }

  // An operand for arithmetic. For a float result that is its real numbers. For a quantized result it must be a
  // Dequantize, which is then implicit: this is the id of its integers.
  Id operand(graph::Value value);
  // A value's own elements, of any dtype that XNNPACK has.
  Id elements(graph::Value value);
  Id integers(graph::Value value, const graph::PortQuantization& parameters);
  // The qdint8 value that an implicit Dequantize aliases, and the Convert that makes it.
  Id dynamic_integers(graph::Value dequantize, int nonbatch_dims);
  // Float32 weights, stored as they are however large, in 16 bits if that is how they came.
  Id float_weights(graph::Value value);
  Id add_value(XnnValue value);
  const XnnValue& value(Id id) const { return piece_.values[id]; }
  void count_implicit_dequantize() { ++piece_.implicit_dequantizes; }

  // A node on the way to the result. Its output is float32, in the result's shape.
  Id emit_partial(xnn::XNodeUnion kind, Attributes attributes, std::vector<Id> inputs, Bounds bounds = {});
  // The node that gives the result.
  void emit(xnn::XNodeUnion kind, Attributes attributes, std::vector<Id> inputs);
  void emit_movement(xnn::XNodeUnion kind, Attributes attributes, std::vector<Id> inputs);

  // XNNPACK errs here at extreme values, or is slow: declines, unless everything must be delegated.
  void caveat(const std::string& text);
  void note(const std::string& text) { piece_.caveats.push_back(text); }

  Piece finish() { return std::move(piece_); }

 private:
  Id read(XnnValue value);
  XnnValue result_value() const;

  Mode mode_;
  graph::Value node_;
  Target target_;
  Piece piece_;
};

// Any size in an attribute.
uint32_t attribute(const graph::Size& size);

using Visitor = void (*)(XnnBuilder& x, graph::Value node);

void visit_elementwise(XnnBuilder& x, graph::Value node);
void visit_clamp(XnnBuilder& x, graph::Value node);
void visit_cast(XnnBuilder& x, graph::Value node);
void visit_normalize(XnnBuilder& x, graph::Value node);
void visit_reduce(XnnBuilder& x, graph::Value node);

void visit_linear(XnnBuilder& x, graph::Value node);
void visit_matmul(XnnBuilder& x, graph::Value node);
void visit_conv(XnnBuilder& x, graph::Value node);
void visit_conv_transpose(XnnBuilder& x, graph::Value node);

void visit_max_pool(XnnBuilder& x, graph::Value node);
void visit_avg_pool(XnnBuilder& x, graph::Value node);
void visit_resize(XnnBuilder& x, graph::Value node);

void visit_reshape(XnnBuilder& x, graph::Value node);
void visit_permute(XnnBuilder& x, graph::Value node);
void visit_slice(XnnBuilder& x, graph::Value node);
void visit_concat(XnnBuilder& x, graph::Value node);
void visit_pad(XnnBuilder& x, graph::Value node);

void visit_quantize(XnnBuilder& x, graph::Value node);
void visit_dequantize(XnnBuilder& x, graph::Value node);

// The fields that a convolution's table and a pool's have in common.
template <typename Table>
Table with_padding(const graph::Window& window) {
  Table table;
  table.padding_top = attribute(window.before[0]);
  table.padding_left = attribute(window.before[1]);
  table.padding_bottom = attribute(window.after[0]);
  table.padding_right = attribute(window.after[1]);
  table.dilation_height = attribute(window.dilation[0]);
  table.dilation_width = attribute(window.dilation[1]);
  return table;
}

}  // namespace xg::visitors
