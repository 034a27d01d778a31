#pragma once

// The graph's closed set of ops. Each is pure and has one result. Its shape and dtype rule is in shape_rules.cc, and
// its meaning in reference/. Axes are never negative. Unless an op says otherwise, its operands share one dtype.
//
// "Broadcast" operands have one rank, and on each axis either the common size or a static 1; rank 0 also serves.
// 16-bit floats may only be viewed, moved, selected and cast: compute on them as float32.

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/dtype.h"
#include "graph/functions.h"
#include "graph/size.h"
#include "graph/tensor.h"

namespace xg::graph {

using Axes = std::vector<int>;

// Gives an op its name and its comparison, by which the graph merges repeated nodes.
#define XG_OP(Type)                           \
  static constexpr const char* kName = #Type; \
  bool operator==(const Type&) const = default

// ---- Leaves

struct Input {
  std::string name;
  DType dtype;
  Shape shape;
  XG_OP(Input);
};

struct Constant {
  Tensor tensor;
  bool is_learned = false;  // A parameter of the model with several axes, or computed from one.
  static constexpr const char* kName = "Constant";
  bool operator==(const Constant& other) const;  // The same view, or the same few bytes.
};

// What a piece of state holds when a call starts. See Graph::updates.
struct State {
  // One int64 that starts as the session's seed.
  static constexpr const char* kSeedName = "the random seed";

  std::string name;  // Unique.
  Constant initial;
  bool is_shared = false;           // Other methods may read it, so an update counts even if this graph does not.
  DType exported_as = DType::kF32;  // 16 bits, if it is float32 only so that passes see no casts.
  XG_OP(State);
};

// A size as a rank-0 int64.
struct SizeValue {
  Size size;
  XG_OP(SizeValue);
};

// 0, 1, ... as a rank-1 int64.
struct Iota {
  Size length;
  XG_OP(Iota);
};

// ---- Elementwise, with broadcast operands

struct Elementwise {
  Fn fn;
  XG_OP(Elementwise);
};

// (bool condition, a, b)
struct Where {
  XG_OP(Where);
};

// To bool tests for non-zero. Floats truncate to integers, which then wrap.
struct Cast {
  DType dtype;
  XG_OP(Cast);
};

// Of float32, to constant bounds, with min <= max. ReLU is one.
struct Clamp {
  float min;
  float max;
  XG_OP(Clamp);
};

// ---- Views

struct Reshape {
  Shape shape;
  XG_OP(Reshape);
};

// Result axis i is operand axis order[i].
struct Permute {
  Axes order;
  XG_OP(Permute);
};

// Elements start, start + step, ... of an axis, all within it. A negative step walks backwards.
struct Slice {
  int axis;
  Size start;
  Size length;
  int64_t step = 1;
  XG_OP(Slice);
};

// To a shape of the same rank.
struct Broadcast {
  Shape shape;
  XG_OP(Broadcast);
};

// Sliding windows: `axis` comes to count the windows, and a new last axis runs over each one.
struct Unfold {
  int axis;
  Size size;
  int64_t step = 1;
  int64_t dilation = 1;
  XG_OP(Unfold);
};

// ---- Movement and indexing

struct Concat {
  int axis;
  XG_OP(Concat);
};

// (x, rank-0 fill). One amount, not negative, for each axis.
struct Pad {
  Shape before;
  Shape after;
  XG_OP(Pad);
};

// (data, int32 or int64 index), of one rank: result[i] = data[i with index[i] on `axis`]. The other axes broadcast, so
// an index of shape [N, 1] picks whole rows. An index outside [0, size) fails the call.
struct Gather {
  int axis;
  XG_OP(Gather);
};

enum class ScatterMode : uint8_t { kReplace, kAdd, kMultiply, kMinimum, kMaximum };

// (data, index, updates), of one rank: data, with updates[i] put at i with index[i] on `axis`, in order. On the other
// axes, index and updates broadcast to data's sizes; on `axis`, updates broadcasts to index's. Indices are as for
// Gather.
struct Scatter {
  int axis;
  ScatterMode mode = ScatterMode::kReplace;
  XG_OP(Scatter);
};

// ---- Products and windows: float32 or float64, and images are NHWC

// (x [..., K], weight [N, K], optional bias [N])
struct Linear {
  XG_OP(Linear);
};

// (a [..., M, K], b [..., K, N]), of one rank; the leading axes broadcast.
struct MatMul {
  XG_OP(MatMul);
};

// Each pair is height, then width.
struct Window {
  using Pair = std::array<int64_t, 2>;
  Pair size = {1, 1};
  Pair stride = {1, 1};
  Pair dilation = {1, 1};
  Pair before = {0, 0};  // Padding.
  Pair after = {0, 0};
  bool operator==(const Window&) const = default;

  bool is_padded() const { return before != Pair{0, 0} || after != Pair{0, 0}; }
  int64_t span(int axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
};

// (x, weight [out, kh, kw, in / groups], optional bias [out])
struct Conv {
  Window window;
  int64_t groups = 1;
  XG_OP(Conv);
};

// Operands as for Conv; the weight is not flipped. The padding is cut from the result, and output_padding added after.
struct ConvTranspose {
  Window window;
  int64_t groups = 1;
  Window::Pair output_padding = {0, 0};
  XG_OP(ConvTranspose);
};

// Padding never wins. Takes any dtype that can be compared.
struct MaxPool {
  Window window;
  XG_OP(MaxPool);
};

// Padding is left out of the divisor. There is no dilation.
struct AvgPool {
  Window window;
  XG_OP(AvgPool);
};

// Bilinear and in float32, with the scale taken from the two sizes.
struct Resize {
  Size height;
  Size width;
  bool align_corners = false;
  XG_OP(Resize);
};

// (float32 or uint8 x [..., L], int64 ranges [N, 2], weights [N, T]), giving [..., N]. A range is a first element and a
// count of at most T, all within L, and a result is their weighted sum. The weights of uint8 are int32 with
// kFractionBits, and its sums are rounded and clamped.
struct Resample {
  static constexpr int kFractionBits = 22;
  XG_OP(Resample);
};

// ---- Reductions, on any dtype that is computed on

enum class ReduceOp : uint8_t { kSum, kMean, kProduct, kMaximum, kMinimum, kArgMax, kArgMin };

// The axes, in rising order, stay with size 1. Mean needs floats; sum and product are not for bool. ArgMax and ArgMin
// give int64: the first extreme, or the first NaN, counted over the axes as if flattened.
struct Reduce {
  ReduceOp op;
  Axes axes;
  XG_OP(Reduce);
};

// A running sum, product, maximum or minimum.
struct Scan {
  ReduceOp op;
  int axis;
  XG_OP(Scan);
};

// The int64 indices of the first `count` elements in stable sorted order. NaN is the largest.
struct Sort {
  int axis;
  Size count;
  bool descending = false;
  XG_OP(Sort);
};

// ---- Fused, in float32

enum class NormalizeOp : uint8_t { kSoftmax, kLogSoftmax, kLayer, kRms };

// Along one axis of size C. Layer and RMS norm take an optional weight [C], and after it an optional bias [C].
struct Normalize {
  NormalizeOp op;
  int axis;
  float epsilon = 0;
  XG_OP(Normalize);
};

// Up to here a number swallows any ordinary score that is added to it.
inline constexpr float kSwallowsScores = -1e30F;

// (query [B, H, S, D], key [B, G, T, D], value [B, G, T, E], optional mask that broadcasts to [B, H, S, T]). The mask
// is bool (true attends) or float32 (added). Query head h reads head h / (H / G). `causal` hides keys past the query's
// index.
struct Attention {
  float scale;
  bool causal = false;
  bool hidden_rows_are_nan = false;  // As with softmax. scaled_dot_product_attention gives zeros.
  // As with masked_fill: false, or a number up to kSwallowsScores, takes the score's place even if that is NaN.
  bool mask_replaces = false;
  float soft_cap = 0;             // Unless it is 0, a score s becomes soft_cap * tanh(s / soft_cap) before the mask.
  std::vector<float> sinks = {};  // None, or for each head a further score whose value is zero.
  XG_OP(Attention);
};

// (x [..., D], cos, sin), the last two broadcasting to x: x * cos + rotate(x) * sin. rotate(x) is [-x[D/2:], x[:D/2]],
// or with `interleaved` [-x[1], x[0], -x[3], x[2], ...].
struct Rope {
  bool interleaved = false;
  XG_OP(Rope);
};

// (gates [T, B, G * H], weight, state [S, B, H], for a GRU the bias [H] of its candidate's hidden share), giving
// [T + S, B, H]: the hidden vector after each step, and then the final state. `gates` is the input's share, in
// PyTorch's order. The state is the hidden vector, and for an LSTM then the cell's. The weight is [ceil(H / kBlock), H,
// G, kBlock]: for a block of units, what each element of the hidden vector adds to each gate.
struct Recurrent {
  enum class Cell : uint8_t { kLstm, kGru, kTanh, kRelu };
  static constexpr int64_t kBlock = 16;
  static constexpr int64_t gates(Cell cell) { return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1; }

  Cell cell;
  XG_OP(Recurrent);
};

// (real [..., L], imaginary [..., L]), float32 or float64: both parts [2, ..., count] of the first frequencies of the
// discrete Fourier transform. Neither direction is scaled.
struct Fourier {
  Size count;
  bool is_inverse = false;
  XG_OP(Fourier);
};

// ---- Quantization
//
// A scale (float32) and a zero point (float32, or any integer dtype) have one shape: rank 0, or the tensor's rank with
// each size dividing the tensor's. Each pair serves one block, so [N, 1] is per channel and [N, K / 32] per group.

struct QuantRange {
  DType dtype;  // int8, uint8, int16 or int32.
  int64_t min;
  int64_t max;
  bool operator==(const QuantRange&) const = default;
};

// (float32 x, scale, zero_point): clamp(round(x * (1 / scale)) + zero_point), in float32 with ties to even.
struct Quantize {
  QuantRange range;
  bool rounds_last = false;  // Adds the zero point before rounding, as the per-token and per-group operators do.
  XG_OP(Quantize);
};

// (integer q, scale, zero_point): (q - zero_point) * scale, as float32.
struct Dequantize {
  QuantRange range;
  XG_OP(Dequantize);
};

// With low = min(x, 0) and high = max(x, 0) over a block, and steps = range.max - range.min:
enum class QuantFormula : uint8_t {
  // scale = max((high - low) / steps, eps); zero point = clamp(range.min - round(low / scale)).
  // quantized_decomposed.choose_qparams and torchao's ASYMMETRIC.
  kAsymmetric,
  // The same scale; the zero point is taken from whichever end errs less. choose_qparams_per_token_asymmetric.
  kNudged,
  // scale = max(max(-low, high) / (steps / 2), eps); zero point = (range.max + range.min + 1) / 2, truncated.
  kSymmetric,
  // XNNPACK's qdint8. Only passes make it.
  kXnnpack,
};

enum class QuantParameter : uint8_t { kScale, kZeroPoint };

// (float32 x): one of the two parameters for each block, in the shape `blocks` (of x's rank). Both are float32.
struct ChooseQParams {
  QuantParameter parameter;
  QuantFormula formula;
  QuantRange range;
  Shape blocks;
  float eps = 0;
  XG_OP(ChooseQParams);
};

// (constant int8 [..., K] within [-8, 7]): uint8 [..., ceil(K / 2)], each nibble a value + 8, the even column low.
struct PackInt4 {
  XG_OP(PackInt4);
};

// ---- Effects

// (bool x): fails the call unless every element is true. See Graph::checks.
struct Check {
  std::string message;
  XG_OP(Check);
};

// (int64 [N]): gives N symbols these values, and fails the call if one is outside its range. See Graph::checks.
struct Measure {
  Shape symbols;
  XG_OP(Measure);
};

// ---- Several results
//
// The node itself is an int64 vector: a count, and then the shapes of its results, which ResultOf nodes take.

struct Body;
using Bodies = std::vector<std::shared_ptr<const Body>>;

// (rank-0 bool, operands...): runs the first body on the operands if it is true, and else the second.
struct Branch {
  Bodies bodies;
  XG_OP(Branch);
};

// (rank-0 int64 limit, rank-0 bool, carried..., operands...). While the count of iterations is below the limit and the
// bool is true, the body takes (count, carried..., operands...) and gives (bool, carried..., rows...). The results are
// the carried values, and then each kind of row, stacked.
struct Loop {
  Bodies bodies;
  size_t carried;
  XG_OP(Loop);
};

// A function that the application provides.
struct Custom {
  std::string name;
  std::vector<std::string> arguments;
  std::vector<DType> dtypes;  // Of its results.
  std::vector<int> ranks;
  XG_OP(Custom);
};

struct ResultOf {
  size_t index;
  DType dtype;
  Shape shape;
  XG_OP(ResultOf);
};

#undef XG_OP

using OpVariant =
    std::variant<Input, Constant, State, SizeValue, Iota, Elementwise, Where, Cast, Clamp, Reshape, Permute, Slice,
                 Broadcast, Unfold, Concat, Pad, Gather, Scatter, Linear, MatMul, Conv, ConvTranspose, MaxPool, AvgPool,
                 Resize, Resample, Reduce, Scan, Sort, Normalize, Attention, Rope, Quantize, Dequantize, ChooseQParams,
                 PackInt4, Check, Recurrent, Fourier, Measure, Branch, Loop, Custom, ResultOf>;

// Any one op. Its members are in ops.cc, since those of so wide a variant take seconds to compile wherever they are
// used.
class Op : public OpVariant {
 public:
  template <typename T>
    requires requires { T::kName; }
  Op(T op) : OpVariant(std::in_place_type<T>, std::move(op)) {}

  Op();
  Op(const Op&);
  Op(Op&&) noexcept;
  Op& operator=(const Op&);
  Op& operator=(Op&&) noexcept;
  ~Op();

  bool operator==(const Op& other) const;
};

}  // namespace xg::graph
