// XNNGraphs that the lowering never writes, and the traps of XNNPACK's reshaping. All run as bare payloads.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/half.h"
#include "test/runtime/harness.h"

namespace xg::test {
namespace {

using enum xnn::XNodeUnion;
using xnn::kNoId;
using Int8s = std::vector<int8_t>;

const runtime::ModelOptions kXnnpackOnly{.xnnpack_only = true};

Array run_once(const XnnBuilder& b, const std::vector<Array>& inputs) {
  return run(*start(b.payload(), 1, kXnnpackOnly), inputs);
}

// One session that meets these shapes in turn must agree with a new one for each.
void expect_reshapes(const XnnBuilder& b, const std::vector<std::vector<Shape>>& calls) {
  const auto session = start(b.payload(), 2, kXnnpackOnly);
  for (uint32_t seed = 0; const std::vector<Shape>& shapes : calls) {
    std::vector<Array> inputs;
    for (const Shape& shape : shapes) inputs.push_back(random_array(shape, ++seed));
    EXPECT_TRUE(near(run(*session, inputs).values, run_once(b, inputs).values)) << testing::PrintToString(shapes);
  }
}

Int8s random_integers(size_t count, float largest) {
  Int8s integers;
  for (const float value : random_floats(count, 5)) integers.push_back(static_cast<int8_t>(value * largest));
  return integers;
}

// x [rows, k] times the transpose of w [n, k].
Floats product(const Floats& x, const Floats& w, size_t k) {
  Floats y;
  for (size_t row = 0; row < x.size(); row += k) {
    for (size_t column = 0; column < w.size(); column += k)
      y.push_back(std::inner_product(&x[row], &x[row] + k, &w[column], 0.0F));
  }
  return y;
}

TEST(Reshape, PoolsAndResizeFollowTheChannels) {
  for (const Kind kind : {XNNMaxPooling2d, XNNAvgPooling2d, XNNStaticResizeBilinear2D}) {
    XnnBuilder b;
    const uint32_t x = b.input({1, 6, 6, 3});
    b.output(kind == XNNStaticResizeBilinear2D ? b.node(kind, xnn::ResizeNodeT{{}, 9, 5, x})
                                               : b.node(kind, XnnBuilder::pool(x, 3, 1)));
    expect_reshapes(b, {{{1, 6, 6, 3}}, {{1, 6, 6, 19}}, {{1, 6, 6, 2}}, {{3, 7, 4, 2}}});
  }
}

TEST(Reshape, ConvolutionsFollowTheBatchAndTheImage) {
  for (const bool quantized : {false, true}) {
    for (const Kind kind : {XNNConv2d, XNNConvTranspose2d}) {
      XnnBuilder b;
      const uint32_t x = b.input({1, 6, 6, 4});
      const uint32_t filter =
          quantized
              ? b.per_channel(b.constant({5, 3, 3, 4}, random_integers(180, 127), Datatype::qcint8), Floats(5, 0.01F))
              : b.constant({5, 3, 3, 4}, random_floats(180, 3));
      b.output(b.node(kind, XnnBuilder::convolution(quantized ? b.dynamic_int8(x, 3) : x, filter, 4, 5, 1, 2)));
      expect_reshapes(b, {{{1, 6, 6, 4}}, {{7, 6, 6, 4}}, {{1, 9, 12, 4}}, {{9, 9, 12, 4}}, {{2, 3, 3, 4}}});
    }
  }
}

TEST(Reshape, AnInputMayBecomeBroadcast) {
  XnnBuilder b;
  const uint32_t x = b.input({8, 16});
  const uint32_t y = b.input({8, 16});
  b.output(b.unary(XNNNegate, b.binary(XNNAdd, b.unary(XNNAbs, x), y)));
  expect_reshapes(b, {{{8, 16}, {8, 16}}, {{1, 16}, {8, 16}}, {{8, 1}, {1, 16}}, {{2, 2}, {2, 2}}});
}

TEST(Delegate, DoesNotOverwriteWhatAViewStillNeeds) {
  XnnBuilder b;
  const uint32_t squares = b.unary(XNNSquare, b.input({2, 2}));
  const uint32_t view = b.reshape(squares, {4});
  const uint32_t negated = b.reshape(b.unary(XNNNegate, squares), {4});
  b.output(b.reshape(b.binary(XNNSubtract, view, negated), {4, 1}));
  EXPECT_EQ(run_once(b, {{{2, 2}, {1, 2, 3, 4}}}), (Array{{4, 1}, {2, 8, 18, 32}}));
}

TEST(Delegate, AClampAfterAPaddedPoolKeepsThePadding) {
  XnnBuilder b;
  b.output(b.unary(XNNClamp, b.node(XNNMaxPooling2d, XnnBuilder::pool(b.input({1, 2, 2, 1}), 3, 1))));
  b.bound_last_node(-1, 0);
  EXPECT_EQ(run_once(b, {{{1, 2, 2, 1}, {-3, -2, -0.5F, -4}}}), (Array{{1, 2, 2, 1}, Floats(4, -0.5F)}));
}

TEST(Delegate, BoundsApplyToBinaryNodesAndMeans) {
  XnnBuilder b;
  const uint32_t x = b.input({1, 2, 1, 2});
  const uint32_t sum = b.binary(XNNAdd, x, x);
  b.bound_last_node(-2, 100);
  b.output(b.unary(XNNGlobalAvgPooling2d, sum));
  b.bound_last_node(-100, 5);
  EXPECT_EQ(run_once(b, {{{1, 2, 1, 2}, {-9, 3, 3, 4}}}), (Array{{1, 2}, {2, 5}}));
}

TEST(Delegate, ConcatenationSkipsEmptyInputs) {
  XnnBuilder b;
  const uint32_t x = b.input({2, 1});
  b.output(b.node(XNNConcatenate3, xnn::CatNodeT{{}, 1, x, b.constant({2, 0}, Floats()), x}));
  EXPECT_EQ(run_once(b, {{{2, 1}, {1, 2}}}), (Array{{2, 2}, {1, 1, 2, 2}}));
}

TEST(Delegate, QuantizedFiltersOfEveryForm) {
  struct Form {
    Datatype datatype;
    bool dynamic;
    bool transposed;
    uint32_t k;
  };
  constexpr uint32_t kN = 19;
  for (const auto [datatype, dynamic, transposed, k] :
       {Form{Datatype::qcint8, false, false, 33}, Form{Datatype::qcint8, false, true, 33},
        Form{Datatype::qcint8, true, true, 33}, Form{Datatype::qcint4, false, false, 34},
        Form{Datatype::qcint4, true, false, 33}, Form{Datatype::qbint4, true, false, 64}}) {
    const Int8s integers = random_integers(size_t{kN} * k, 7.9F);
    const bool nibbles = datatype != Datatype::qcint8;
    const uint32_t row = nibbles ? (k + 1) / 2 : k;
    std::vector<uint8_t> stored(size_t{kN} * row, nibbles ? 0x88 : 0);
    Floats weights;
    for (uint32_t i = 0; i < kN * k; ++i) {
      uint8_t& byte = stored[transposed ? i % k * kN + i / k : i / k * row + (nibbles ? i % k / 2 : i % k)];
      byte = static_cast<uint8_t>(byte + integers[i] * (nibbles && i % k % 2 == 1 ? 16 : 1));
      weights.push_back(static_cast<float>(integers[i]) / 8);
    }
    XnnBuilder b;
    const uint32_t x = b.input({3, k});
    const uint32_t filter = b.constant(transposed ? Dims{k, kN} : Dims{kN, k}, stored, datatype);
    if (datatype == Datatype::qbint4) {
      b.per_group(filter, std::vector<uint16_t>(kN * k / 32, float_to_bf16(0.125F)), 32);
    } else {
      b.per_channel(filter, Floats(kN, 0.125F), transposed ? 1 : 0);
    }
    b.output(b.linear(dynamic ? b.dynamic_int8(x) : x, filter, kNoId, transposed ? xnn::kTransposeWeights : 0));
    // Every remainder of the tallest tile.
    for (int64_t rows = 1; rows <= 17; ++rows) {
      const Array input = random_array({rows, k});
      EXPECT_TRUE(near(run_once(b, {input}).values, product(input.values, weights, k), dynamic ? 0.05F : 1e-4F))
          << EnumNameXNNDatatype(datatype) << (dynamic ? ", dynamic" : "") << (transposed ? ", transposed" : "")
          << ", k " << k << ", rows " << rows;
    }
  }
}

TEST(Delegate, OneFilterWithTwoSetsOfScalesIsPackedTwice) {
  XnnBuilder b;
  const uint32_t x = b.input({1, 2});
  const uint32_t quantized = b.dynamic_int8(x);
  const uint32_t first = b.per_channel(b.constant({1, 2}, Int8s{1, 1}, Datatype::qcint8), {1});
  const uint32_t second = b.per_channel(b.value({1, 2}, Datatype::qcint8), {10});
  b.tensor(second).constant_buffer_idx = b.tensor(first).constant_buffer_idx;
  const uint32_t a = b.linear(quantized, first);
  const uint32_t sum = b.binary(XNNAdd, a, b.linear(quantized, second));
  b.output(b.binary(XNNAdd, sum, b.linear(quantized, second)));  // Apart from its siblings.
  EXPECT_TRUE(near(run_once(b, {{{1, 2}, {1, 1}}}).values, {42}, 1e-3F));
}

TEST(Delegate, ProductsOfTwoInputs) {
  for (const Kind kind : {XNNFullyConnected, XNNBatchMatrixMultiply}) {
    XnnBuilder b;
    const uint32_t x = b.input({2, 3});
    const uint32_t w = b.input({4, 3});
    b.output(kind == XNNFullyConnected ? b.linear(x, w)
                                       : b.node(kind, xnn::BinaryNodeT{{}, x, w, 0, xnn::kTransposeWeights}));
    const auto session = start(b.payload());
    for (const int64_t k : {3, 70, 5}) {
      const std::vector<Array> inputs = {random_array({2, k}, 1), random_array({k + 1, k}, 2)};
      EXPECT_TRUE(near(run(*session, inputs).values, product(inputs[0].values, inputs[1].values, k), 1e-4F));
    }
  }
}

// Only CPUs whose kernels take the inner axis in fours, such as the first Zen, can tell.
TEST(Delegate, ProductsIgnoreWhatEarlierOnesPacked) {
  for (const Kind kind : {XNNFullyConnected, XNNBatchMatrixMultiply}) {
    XnnBuilder b;
    const uint32_t x = b.input({2, 3});
    const uint32_t w = b.input({3, 5});
    b.output(kind == XNNFullyConnected ? b.linear(x, w, kNoId, xnn::kTransposeWeights)
                                       : b.node(kind, xnn::BinaryNodeT{{}, x, w}));
    const auto session = start(b.payload());
    for (const int64_t k : {8, 3, 7, 5, 4, 1}) {
      const Array got = run(*session, {{{2, k}, Floats(2 * k, 1)}, {{k, 5}, Floats(k * 5, 2)}});
      EXPECT_EQ(got.values, Floats(10, static_cast<float>(2 * k))) << k;
    }
  }
}

TEST(Delegate, AttentionFollowsTheTokens) {
  XnnBuilder b;
  xnn::AttentionNodeT node{
      {}, b.input({1, 2, 1}), b.input({1, 2, 1}), b.input({1, 2, 1}), b.constant({1}, Floats{1}), b.input({2, 2})};
  b.output(b.node(XNNScaledDotProductAttention, node));
  const auto session = start(b.payload());
  for (const int64_t tokens : {1, 3}) {
    // Scores of log 1 and log 3 weigh the values 1 to 3.
    const Array got = run(*session, {{{1, tokens, 1}, Floats(tokens, 1)},
                                     {{1, 2, 1}, {0, std::log(3.0F)}},
                                     {{1, 2, 1}, {4, 8}},
                                     {{tokens, 2}, Floats(2 * tokens, 0)}});
    EXPECT_TRUE(near(got.values, Floats(tokens, 7)));
  }
}

TEST(Delegate, ArgMaxPoolingGivesIntegers) {
  XnnBuilder b;
  const uint32_t x = b.input({1, 1, 3, 2});
  const uint32_t indices = b.value();
  b.output(b.node(XNNArgMaxPooling2d, xnn::ArgMaxPoolNodeT{{}, 0, 0, 0, 0, 1, 3, x, 0, indices}));
  b.output(indices);
  const auto session = start(b.payload());
  EXPECT_EQ(run(*session, {{{1, 1, 3, 2}, {1, 9, 2, 3, 7, 4}}}).values, (Floats{7, 9}));
  const runtime::TensorView view = must(session->output(1));
  ASSERT_EQ(view.dtype, DType::kI32);
  EXPECT_EQ(std::vector(view.as<int32_t>(), view.as<int32_t>() + 2), (std::vector<int32_t>{2, 0}));
}

TEST(Delegate, ReadsTheOldestPayloads) {
  // No header, constants inside the FlatBuffer, scales inline, and an input that asks to be quantized.
  XnnBuilder b;
  const uint32_t x = b.input({1, 2});
  b.tensor(x).dq_datatype = Datatype::qint8;
  const uint32_t filter = b.quantize(b.value({1, 2}, Datatype::qcint8), xnn::PerChannelQuantT{{}, {0.5F}});
  b.tensor(filter).constant_buffer_idx = 1;
  for (const std::vector<uint8_t>& bytes : {std::vector<uint8_t>(), {2, 4}}) {
    b.graph.constant_buffer.push_back(std::make_unique<xnn::BufferT>(xnn::BufferT{{}, bytes}));
  }
  b.output(b.linear(x, filter));
  EXPECT_TRUE(near(run(*start(b.flatbuffer("XN00")), {{{1, 2}, {1, -1}}}).values, {-1}, 0.02F));
}

TEST(Delegate, WidensNarrowConstants) {
  for (const fb::DType narrow : {fb::DType::F16, fb::DType::BF16}) {
    // A filter that is packed once, one that XNNPACK packs for every session, and a plain operand.
    XnnBuilder b;
    const uint32_t x = b.input({1, 1, 1, 2});
    const uint32_t mixed = b.linear(x, b.named({2, 2}, "4"));
    const uint32_t scaled =
        b.node(XNNDepthwiseConv2d, XnnBuilder::convolution(mixed, b.named({1, 3, 3, 2}, "18"), 1, 1, 2));
    b.output(b.binary(XNNAdd, scaled, b.named({2}, "2")));
    Program p;
    const Dims shape = {p.number(1), p.number(1), p.number(1), p.number(2)};
    fb::DelegateT& delegate =
        p.delegate(b, {p.tensor(fb::BufferKind::Input, shape)}, {p.tensor(fb::BufferKind::Output, shape)});
    for (const size_t count : {4, 18, 2}) {
      const std::vector<uint16_t> values(count, narrow == fb::DType::F16 ? float_to_f16(1.5F) : float_to_bf16(1.5F));
      auto& constant = *delegate.constants.emplace_back(std::make_unique<fb::DelegateConstantT>());
      constant.key = std::to_string(count);
      constant.data = p.store(std::as_bytes(std::span(values)));
      constant.stored_as = narrow;
    }
    EXPECT_EQ(run(*start(p.file()), {{{1, 1, 1, 2}, {1, 3}}}).values, Floats(2, 10.5F));
  }
}

TEST(Delegate, StaysUsableAfterAShapeItCannotTake) {
  XnnBuilder b;
  const uint32_t x = b.input({1, 2});
  b.output(b.linear(x, b.constant({1, 2}, Floats{1, 1})));
  const auto session = start(b.payload());
  ASSERT_TRUE(succeeds(set(*session, 0, random_array({1, 3}))));
  EXPECT_TRUE(fails(session->run(), Code::kInvalidArgument, "(XNNFullyConnected) cannot take [1, 3], [1, 2]"));
  EXPECT_EQ(run(*session, {{{1, 2}, {1, 2}}}).values, Floats{3});
}

TEST(Delegate, MemoryFollowsTheActualShapeNotTheDeclaredOne) {
  XnnBuilder b;
  const Dims bound = {1 << 14, 1 << 14};
  b.output(b.unary(XNNNegate, b.unary(XNNAbs, b.input(bound), b.value(bound)), b.value(bound)));
  const auto session = start(b.payload());
  EXPECT_EQ(run(*session, {{{1, 2}, {-1, 2}}}).values, (Floats{-1, -2}));
  EXPECT_LE(session->arena_bytes(), 128U);
}

}  // namespace
}  // namespace xg::test
