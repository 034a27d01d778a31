#include "graph/shape_rules.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "graph/builder.h"
#include "graph/operand_checks.h"

namespace xg::graph {
namespace {

constexpr int64_t kMaxWindow = INT32_MAX;

class Rules : private OperandChecks {
 public:
  Rules(Graph& graph, const Values& operands) : OperandChecks(graph, operands) {}

  ValueType operator()(const Input& op) { return {op.dtype, op.shape}; }
  ValueType operator()(const Constant& op) { return {op.tensor.dtype, to_shape(op.tensor.sizes)}; }
  ValueType operator()(const State& op) { return (*this)(op.initial); }
  ValueType operator()(const SizeValue&) { return {DType::kI64, {}}; }
  ValueType operator()(const Iota& op) { return {DType::kI64, {op.length}}; }

  ValueType operator()(const Elementwise& op) {
    const FunctionInfo& function = about(op.fn);
    count(function.arity);
    XG_REQUIRE(admits(function.domain, common_dtype()), function.name, " does not take ", name_of(in_[0]->dtype));
    return {function.gives_bool ? DType::kBool : in_[0]->dtype, broadcast_all()};
  }
  ValueType operator()(const Where&) {
    count(3);
    need(0, DType::kBool);
    return {common_dtype(1), broadcast_all()};
  }
  ValueType operator()(const Cast& op) { return {op.dtype, only()->shape}; }
  ValueType operator()(const Clamp& op) {
    XG_REQUIRE(op.min <= op.max, "clamp bounds ", op.min, " and ", op.max, " are out of order");
    return {all_float32(1, 1), in_[0]->shape};
  }

  ValueType operator()(const Reshape& op) {
    graph_.unify(element_count(only()->shape), element_count(op.shape), "the element counts of a reshape");
    return {in_[0]->dtype, op.shape};
  }
  ValueType operator()(const Permute& op) {
    const Axes axes = identity_order(only()->rank());
    XG_REQUIRE(std::is_permutation(axes.begin(), axes.end(), op.order.begin(), op.order.end()),
               "a permutation does not fit shape ", text(in_[0]->shape));
    return {in_[0]->dtype, permuted(in_[0]->shape, op.order)};
  }
  ValueType operator()(const Slice& op) {
    const Size& size = size_on(only(), op.axis);
    XG_REQUIRE(op.step != 0, "a slice has step 0");
    const Size last = op.start + (op.length - 1) * op.step;
    const Size inside = at_most(0, op.step > 0 ? op.start : last) * at_most(op.step > 0 ? last : op.start, size - 1);
    if (inside != 1) {
      graph_.require(maximum(inside, at_most(op.length, 0)),
                     cat("a slice of ", op.length.text(), " from ", op.start.text(), " must fit in ", size.text()));
    }
    return with_size(in_[0], op.axis, op.length);
  }
  ValueType operator()(const Broadcast& op) {
    broadcasts_to(only(), op.shape);
    return {in_[0]->dtype, op.shape};
  }
  ValueType operator()(const Unfold& op) {
    XG_REQUIRE(op.step > 0 && op.dilation > 0, "a window's step and dilation must be positive");
    ValueType type =
        with_size(only(), op.axis, window_count(size_on(in_[0], op.axis), (op.size - 1) * op.dilation + 1, op.step));
    type.shape.push_back(op.size);
    return type;
  }

  ValueType operator()(const Concat& op) {
    count(1, SIZE_MAX);
    ValueType type = {common_dtype(), in_[0]->shape};
    Size total = 0;
    for (const Value part : in_) {
      total = total + size_on(ranked(part, in_[0]->rank()), op.axis);
      for (int axis = 0; axis < part->rank(); ++axis) {
        if (axis != op.axis) type.shape[axis] = graph_.unify(type.shape[axis], part->shape[axis], "concatenated sizes");
      }
    }
    type.shape[op.axis] = total;
    return type;
  }
  ValueType operator()(const Pad& op) {
    count(2);
    ranked(in_[1], 0);
    ValueType type = {common_dtype(), in_[0]->shape};
    XG_REQUIRE(op.before.size() == type.shape.size() && op.after.size() == type.shape.size(),
               "a pad needs two amounts for each axis");
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      graph_.require(at_most(0, minimum(op.before[axis], op.after[axis])), "padding must not be negative");
      type.shape[axis] = type.shape[axis] + op.before[axis] + op.after[axis];
    }
    return type;
  }
  ValueType operator()(const Gather& op) {
    count(2);
    const Value index = index_operand();
    return {in_[0]->dtype, broadcast(with_size(in_[0], op.axis, 1).shape, index->shape)};
  }
  ValueType operator()(const Scatter& op) {
    count(3);
    need(2, in_[0]->dtype);
    XG_REQUIRE(op.mode == ScatterMode::kReplace || !is_half(in_[0]->dtype), "a scatter cannot compute in ",
               name_of(in_[0]->dtype));
    const Shape written = with_size(in_[0], op.axis, size_on(index_operand(), op.axis)).shape;
    broadcasts_to(in_[1], written);
    broadcasts_to(in_[2], written);
    return {in_[0]->dtype, in_[0]->shape};
  }

  ValueType operator()(const Linear&) {
    all_floats(2, 3);
    const Shape& weight = ranked(in_[1], 2)->shape;
    graph_.unify(size_on(in_[0], in_[0]->rank() - 1), weight[1], "a linear's input features");
    vectors_from(2, weight[0]);
    return with_size(in_[0], in_[0]->rank() - 1, weight[0]);
  }
  ValueType operator()(const MatMul&) {
    const DType dtype = all_floats(2, 2);
    const int rank = in_[0]->rank();
    graph_.unify(size_on(in_[0], rank - 1), size_on(ranked(in_[1], rank), rank - 2), "a product's inner sizes");
    return {dtype, broadcast(with_size(in_[0], rank - 1, 1).shape, with_size(in_[1], rank - 2, 1).shape)};
  }
  ValueType operator()(const Conv& op) {
    const Size channels = filter_outputs(op.window, op.groups);
    ValueType type = pooled(op.window);
    type.shape[3] = channels;
    return type;
  }
  ValueType operator()(const ConvTranspose& op) {
    const Size channels = filter_outputs(op.window, op.groups);
    ValueType type = with_size(in_[0], 3, channels);
    const Window& window = op.window;
    for (int i = 0; i < 2; ++i) {
      XG_REQUIRE(op.output_padding[i] >= 0, "output padding must not be negative");
      Size& size = type.shape[i + 1];
      size = (size - 1) * window.stride[i] + window.span(i) + op.output_padding[i] - window.before[i] - window.after[i];
      graph_.require(at_most(1, size), "a transposed convolution's output must not be empty");
    }
    return type;
  }
  ValueType operator()(const MaxPool& op) {
    computable(only());
    return pooled(op.window);
  }
  ValueType operator()(const AvgPool& op) {
    all_floats(1, 1);
    XG_REQUIRE(op.window.dilation == (Window::Pair{1, 1}), "an average pool has no dilation");
    return pooled(op.window);
  }
  ValueType operator()(const Resize& op) {
    all_float32(1, 1);
    const Shape& image = ranked(in_[0], 4)->shape;
    graph_.require(at_most(1, image[1] * image[2]), "a resized image must not be empty");
    return {DType::kF32, {image[0], op.height, op.width, image[3]}};
  }
  ValueType operator()(const Resample&) {
    count(3);
    if (in_[0]->dtype != DType::kU8) need(0, DType::kF32);
    need(1, DType::kI64);
    need(2, in_[0]->dtype == DType::kU8 ? DType::kI32 : DType::kF32);
    const Size& results = ranked(in_[2], 2)->shape[0];
    XG_REQUIRE(in_[0]->rank() > 0 && in_[1]->shape == Shape({results, 2}),
               "a resampling needs a range for each result");
    return with_size(in_[0], in_[0]->rank() - 1, results);
  }

  ValueType operator()(const Reduce& op) {
    const bool gives_index = op.op == ReduceOp::kArgMax || op.op == ReduceOp::kArgMin;
    ValueType type = {gives_index ? DType::kI64 : only()->dtype, only()->shape};
    reducible(op.op);
    XG_REQUIRE(std::adjacent_find(op.axes.begin(), op.axes.end(), std::greater_equal<>()) == op.axes.end(),
               "reduced axes repeat");
    for (const int axis : op.axes) {
      const Size& size = size_on(in_[0], axis);
      if (op.op >= ReduceOp::kMaximum)
        graph_.require(at_most(1, size), "a maximum or minimum needs at least one element");
      type.shape[axis] = 1;
    }
    return type;
  }
  ValueType operator()(const Scan& op) {
    size_on(only(), op.axis);
    reducible(op.op);
    XG_REQUIRE(op.op != ReduceOp::kMean && op.op < ReduceOp::kArgMax, "there is no such scan");
    return {in_[0]->dtype, in_[0]->shape};
  }
  ValueType operator()(const Sort& op) {
    computable(only());
    graph_.require(at_most(op.count, size_on(in_[0], op.axis)), "no more elements can be selected than there are");
    return {DType::kI64, with_size(in_[0], op.axis, op.count).shape};
  }

  ValueType operator()(const Normalize& op) {
    all_float32(1, op.op == NormalizeOp::kLayer || op.op == NormalizeOp::kRms ? 3 : 1);
    vectors_from(1, size_on(in_[0], op.axis));
    return {DType::kF32, in_[0]->shape};
  }
  ValueType operator()(const Attention& op) {
    count(3, 4);
    for (int i = 0; i < 3; ++i) need(i, DType::kF32);
    const Shape& query = ranked(in_[0], 4)->shape;
    const Shape& key = ranked(in_[1], 4)->shape;
    const Shape& value = ranked(in_[2], 4)->shape;
    for (int axis = 0; axis < 3; ++axis) graph_.unify(key[axis], value[axis], "the sizes of keys and values");
    for (const int axis : {0, 3}) graph_.unify(query[axis], key[axis], "the sizes of queries and keys");
    divides(key[1], query[1], "the key heads must divide the query heads");
    XG_REQUIRE(op.sinks.empty() || query[1] == std::ssize(op.sinks), "attention needs a sink for each head");
    if (in_.size() == 4) {
      if (in_[3]->dtype != DType::kBool) need(3, DType::kF32);
      broadcasts_to(in_[3], {query[0], query[1], query[2], key[2]});
    }
    return with_size(in_[0], 3, value[3]);
  }
  ValueType operator()(const Rope&) {
    all_float32(3, 3);
    divides(2, size_on(in_[0], in_[0]->rank() - 1), "RoPE needs an even size");
    for (const int i : {1, 2}) broadcasts_to(in_[i], in_[0]->shape);
    return {DType::kF32, in_[0]->shape};
  }
  ValueType operator()(const Recurrent& op) {
    const size_t operands = op.cell == Recurrent::Cell::kGru ? 4 : 3;
    all_float32(operands, operands);
    const Shape& state = ranked(in_[2], 3)->shape;
    const int64_t gates = Recurrent::gates(op.cell);
    same_shape(in_[0], {size_on(in_[0], 0), state[1], state[2] * gates});
    same_shape(in_[1], {ceil_divide(state[2], Recurrent::kBlock), state[2], gates, Recurrent::kBlock});
    graph_.unify(state[0], op.cell == Recurrent::Cell::kLstm ? 2 : 1, "the parts of a recurrent state");
    vectors_from(3, state[2]);
    return with_size(in_[2], 0, in_[0]->shape[0] + state[0]);
  }
  ValueType operator()(const Fourier& op) {
    all_floats(2, 2);
    same_shape(in_[1], in_[0]->shape);
    graph_.require(at_most(op.count, size_on(in_[0], in_[0]->rank() - 1)),
                   "a transform has no more frequencies than samples");
    ValueType type = with_size(in_[0], in_[0]->rank() - 1, op.count);
    type.shape.insert(type.shape.begin(), 2);
    return type;
  }

  ValueType operator()(const Quantize& op) {
    quant_parameters(op.range);
    need(0, DType::kF32);
    return {op.range.dtype, in_[0]->shape};
  }
  ValueType operator()(const Dequantize& op) {
    quant_parameters(op.range);
    XG_REQUIRE(admits(Domain::kIntegers, in_[0]->dtype), "a dequantize needs integers, not ", name_of(in_[0]->dtype));
    return {DType::kF32, in_[0]->shape};
  }
  ValueType operator()(const ChooseQParams& op) {
    all_float32(1, 1);
    quant_range(op.range);
    blocks_fit(op.blocks);
    return {DType::kF32, op.blocks};
  }
  ValueType operator()(const PackInt4&) {
    const int last = only()->rank() - 1;
    need(0, DType::kI8);
    XG_REQUIRE(in_[0]->is_constant, "only constants are packed");
    return {DType::kU8, with_size(in_[0], last, ceil_divide(size_on(in_[0], last), 2)).shape};
  }

  ValueType operator()(const Check&) {
    only();
    need(0, DType::kBool);
    return {DType::kBool, {}};
  }
  ValueType operator()(const Measure& op) {
    only();
    need(0, DType::kI64);
    vectors_from(0, std::ssize(op.symbols));
    return {DType::kI64, in_[0]->shape};
  }
  // The compositions that make these give them operands that fit.
  ValueType operator()(const Branch& op) { return shapes_of(op.bodies.at(0)->outputs, 0, SIZE_MAX); }
  ValueType operator()(const Loop& op) { return shapes_of(op.bodies.at(0)->outputs, 1, op.carried + 1); }
  ValueType operator()(const Custom& op) {
    return {DType::kI64, {std::accumulate(op.ranks.begin(), op.ranks.end(), 1)}};
  }
  ValueType operator()(const ResultOf& op) { return {op.dtype, op.shape}; }

 private:
  static ValueType shapes_of(const std::vector<Port>& outputs, size_t first, size_t first_row) {
    int64_t length = 1;
    for (size_t i = first; i < outputs.size(); ++i) length += outputs[i].value->rank() + (i >= first_row ? 1 : 0);
    return {DType::kI64, {length}};
  }
  Size window_count(const Size& size, const Size& span, int64_t stride) const {
    if (const Size fits = at_most(span, size); fits != 1) {
      graph_.require(fits, cat("a window of ", span.text(), " must fit in a padded size of ", size.text()));
    }
    return floor_divide(size - span, stride) + 1;
  }
  void window_fits(const Window& window) const {
    ranked(in_[0], 4);
    for (int i = 0; i < 2; ++i) {
      if (!in_[0]->shape[i + 1].is_static())
        graph_.require(at_most(1, in_[0]->shape[i + 1]), "an image must not be empty");
      const auto [least, most] = std::minmax({window.size[i], window.stride[i], window.dilation[i]});
      XG_REQUIRE(least > 0 && most <= kMaxWindow, "a window's size, stride and dilation must be from 1 to ",
                 kMaxWindow);
      const auto [least_pad, most_pad] = std::minmax({window.before[i], window.after[i]});
      XG_REQUIRE(least_pad >= 0 && most_pad <= kMaxWindow, "a window's padding must be from 0 to ", kMaxWindow);
    }
  }
  ValueType pooled(const Window& window) const {
    window_fits(window);
    ValueType type = {in_[0]->dtype, in_[0]->shape};
    for (int i = 0; i < 2; ++i) {
      type.shape[i + 1] =
          window_count(type.shape[i + 1] + window.before[i] + window.after[i], window.span(i), window.stride[i]);
    }
    return type;
  }
  Size filter_outputs(const Window& window, int64_t groups) const {
    all_floats(2, 3);
    window_fits(window);
    const Shape& weight = ranked(in_[1], 4)->shape;
    XG_REQUIRE(groups > 0, "a convolution needs at least one group");
    for (int i = 0; i < 2; ++i) graph_.unify(weight[i + 1], window.size[i], "the sizes of a filter and its window");
    graph_.unify(in_[0]->shape[3], weight[3] * groups, "a convolution's input channels");
    divides(groups, weight[0], "a convolution's groups must divide its output channels");
    vectors_from(2, weight[0]);
    return weight[0];
  }

  static void quant_range(const QuantRange& range) {
    const DTypeInfo& type = info(range.dtype);
    XG_REQUIRE(admits(Domain::kIntegers, range.dtype) && type.bytes <= 4, type.name, " is not a quantized dtype");
    XG_REQUIRE(type.lowest <= range.min && range.min <= range.max && range.max <= type.highest, "bounds [", range.min,
               ", ", range.max, "] are not within the range of ", type.name);
  }
  void blocks_fit(const Shape& blocks) const {
    if (blocks.empty()) return;
    const Shape& shape = in_[0]->shape;
    const std::string problem =
        cat("scales of shape ", text(blocks), " must be one for each token, channel or group of shape ", text(shape));
    XG_REQUIRE(blocks.size() == shape.size(), problem);
    for (size_t axis = 0; axis < shape.size(); ++axis) divides(blocks[axis], shape[axis], problem);
  }
  void quant_parameters(const QuantRange& range) const {
    count(3);
    quant_range(range);
    need(1, DType::kF32);
    if (!admits(Domain::kIntegers, in_[2]->dtype)) need(2, DType::kF32);
    blocks_fit(in_[1]->shape);
    ranked(in_[2], in_[1]->rank());
    for (int axis = 0; axis < in_[1]->rank(); ++axis) {
      graph_.unify(in_[1]->shape[axis], in_[2]->shape[axis], "the counts of scales and zero points");
    }
  }
};

}  // namespace

ValueType infer_type(Graph& graph, const Op& op, const Values& operands) {
  return std::visit(Rules(graph, operands), op);
}

}  // namespace xg::graph
