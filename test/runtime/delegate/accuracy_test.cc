// NaN, denormals, outliers and long sums, on the fast paths and on XNNPACK alone.

#include <algorithm>
#include <cmath>
#include <functional>

#include "test/runtime/harness.h"

namespace xg::test {
namespace {

using enum xnn::XNodeUnion;

constexpr float kNanValue = std::numeric_limits<float>::quiet_NaN();

// Calls check(result) with the fast paths, and then without.
void on_both_engines(const XnnBuilder& b, const std::vector<Array>& inputs,
                     const std::function<void(const Floats&)>& check) {
  for (const bool xnnpack_only : {false, true}) {
    SCOPED_TRACE(xnnpack_only ? "on XNNPACK" : "with fast paths");
    check(run(*start(b.payload(), 1, {.xnnpack_only = xnnpack_only}), inputs).values);
  }
}

std::vector<bool> where(const Floats& values, bool (*test)(float)) {
  std::vector<bool> found(values.size());
  std::transform(values.begin(), values.end(), found.begin(), test);
  return found;
}

using Layer = std::function<uint32_t(XnnBuilder& b, uint32_t image, uint32_t in, uint32_t out)>;

uint32_t ones(XnnBuilder& b, const Dims& dims) {
  size_t count = 1;
  for (const uint32_t size : dims) count *= size;
  return b.constant(dims, Floats(count, 1));
}

// With positive weights, a pixel of 1 among zeros shows which outputs depend on it. A NaN must reach just those.
void expect_nan_follows(const char* name, const Layer& layer) {
  for (const auto& [in, out] : {std::pair(1U, 1U), {3U, 2U}, {4U, 7U}, {19U, 35U}}) {
    for (const bool bounded : {false, true}) {
      SCOPED_TRACE(cat(name, " from ", in, " to ", out, bounded ? ", bounded" : ""));
      XnnBuilder b;
      b.output(layer(b, b.input({2, 5, 5, in}), in, out));
      if (bounded) b.bound_last_node(0, 6);
      for (const size_t place : {size_t{0}, size_t{in} * 13 - 1, size_t{in} * 50 - 1}) {
        Array image{{2, 5, 5, in}, Floats(50 * in)};
        image.values[place] = 1;
        const std::vector<bool> reached =
            where(run(*start(b.payload()), {image}).values, [](float y) { return y > 0; });
        ASSERT_NE(std::count(reached.begin(), reached.end(), true), 0);
        image.values[place] = kNanValue;
        on_both_engines(b, {image}, [&](const Floats& got) {
          EXPECT_EQ(where(got, [](float y) { return std::isnan(y); }), reached);
        });
      }
    }
  }
}

TEST(Accuracy, NanPassesThroughProducts) {
  using B = XnnBuilder;
  expect_nan_follows("linear",
                     [](B& b, uint32_t x, uint32_t in, uint32_t out) { return b.linear(x, ones(b, {out, in})); });
  expect_nan_follows("matmul", [](B& b, uint32_t x, uint32_t in, uint32_t out) {
    return b.unary(XNNClamp, b.binary(XNNBatchMatrixMultiply, x, ones(b, {1, 1, in, out})));
  });
  for (const Kind kind : {XNNConv2d, XNNConvTranspose2d}) {
    expect_nan_follows(EnumNameXNodeUnion(kind), [&](B& b, uint32_t x, uint32_t in, uint32_t out) {
      return b.node(kind, B::convolution(x, ones(b, {out, 3, 3, in}), in, out, 1, 2));
    });
  }
  expect_nan_follows("depthwise", [](B& b, uint32_t x, uint32_t in, uint32_t) {
    return b.node(XNNDepthwiseConv2d, B::convolution(x, ones(b, {1, 3, 3, in}), 1, 1, in));
  });
  for (const bool dynamic : {false, true}) {
    expect_nan_follows(dynamic ? "dynamic int8" : "int8 weights", [&](B& b, uint32_t x, uint32_t in, uint32_t out) {
      const uint32_t filter = b.constant({out, in}, std::vector<int8_t>(size_t{out} * in, 1), Datatype::qcint8);
      return b.linear(dynamic ? b.dynamic_int8(x) : x, b.per_channel(filter, Floats(out, 1)));
    });
  }
}

TEST(Accuracy, NanPassesThroughPoolsAndElementwiseNodes) {
  using B = XnnBuilder;
  for (const Kind kind : {XNNMaxPooling2d, XNNAvgPooling2d}) {
    for (const uint32_t window : {3, 4}) {
      expect_nan_follows(EnumNameXNodeUnion(kind), [&](B& b, uint32_t x, uint32_t, uint32_t) {
        return b.node(kind, B::pool(x, window, window % 2));
      });
    }
  }
  for (const Kind kind :
       {XNNGlobalAvgPooling2d, XNNClamp, XNNAbs, XNNTanh, XNNGelu, XNNHardswish, XNNSquare, XNNCeiling}) {
    expect_nan_follows(EnumNameXNodeUnion(kind),
                       [&](B& b, uint32_t x, uint32_t, uint32_t) { return b.unary(XNNClamp, b.unary(kind, x)); });
  }
  expect_nan_follows("elu", [](B& b, uint32_t x, uint32_t, uint32_t) {
    return b.unary(XNNClamp, b.node(XNNELU, xnn::EluNodeT{{}, 1, x}));
  });
  expect_nan_follows("leaky relu", [](B& b, uint32_t x, uint32_t, uint32_t) {
    return b.unary(XNNClamp, b.node(XNNLeakyReLU, xnn::LeakyReluNodeT{{}, 0.1F, x}));
  });
  for (const Kind kind : {XNNAdd, XNNMultiply, XNNMinimum, XNNMaximum, XNNPReLU}) {
    expect_nan_follows(EnumNameXNodeUnion(kind), [&](B& b, uint32_t x, uint32_t in, uint32_t) {
      return b.binary(kind, x, b.constant({in}, Floats(in, kind == XNNAdd || kind == XNNMaximum ? 0 : 1)));
    });
  }
}

TEST(Accuracy, NanInAWeightOrFromInfinitiesComesOut) {
  XnnBuilder b;
  const uint32_t x = b.input({1, 2});
  b.output(b.linear(x, b.constant({3, 2}, Floats{kNanValue, 1, 1, -1, 1, 1})));
  b.bound_last_node(0, 6);
  on_both_engines(b, {{{1, 2}, {INFINITY, INFINITY}}}, [](const Floats& got) {
    EXPECT_TRUE(std::isnan(got[0]) && std::isnan(got[1]));
    EXPECT_EQ(got[2], 6);
  });
}

TEST(Accuracy, DenormalsAreKept) {
  XnnBuilder ratio;
  const uint32_t x = ratio.input({1, 2});
  ratio.output(ratio.binary(XNNDiv, ratio.linear(x, ratio.constant({1, 2}, Floats{1, 1})), x));
  on_both_engines(ratio, {{{1, 2}, {0x1p-140F, 0x3p-140F}}},
                  [](const Floats& got) { EXPECT_TRUE(near(got, {4, 4.0F / 3})); });

  XnnBuilder softmax;
  softmax.output(softmax.unary(XNNSoftmax, softmax.input({1, 3})));
  on_both_engines(softmax, {{{1, 3}, {0, -90, -200}}}, [](const Floats& got) {
    EXPECT_NEAR(std::log(got[1]), -90, 1e-4);
    EXPECT_EQ(got[2], 0);
  });
}

TEST(Accuracy, AnOutlierStaysInsideItsWindows) {
  constexpr uint32_t kChannels = 20;
  constexpr int64_t kSide = 14;
  XnnBuilder b;
  const uint32_t x = b.input({1, kSide, kSide, kChannels});
  const uint32_t filter = b.constant({kChannels, 3, 3, kChannels}, random_floats(9 * kChannels * kChannels, 4));
  b.output(b.node(XNNConv2d, XnnBuilder::convolution(x, filter, kChannels, kChannels),
                  b.value({1, kSide, kSide, kChannels})));
  const Array plain = random_array({1, kSide, kSide, kChannels});
  const Floats wanted = run(*start(b.payload(), 1, {.xnnpack_only = true}), {plain}).values;
  const auto session = start(b.payload());
  for (const float outlier : {1e4F, 1e9F, 3e38F, INFINITY, kNanValue}) {
    for (const int64_t pixel : {int64_t{0}, 5 * kSide + 6, 8 * kSide + 3, kSide * kSide - 1}) {
      Array image = plain;
      image.values[pixel * kChannels + kChannels - 1] = outlier;
      const Floats got = run(*session, {image}).values;
      for (int64_t i = 0; i < std::ssize(got); ++i) {
        const int64_t at = i / kChannels;
        if (std::abs(at / kSide - pixel / kSide) <= 1 && std::abs(at % kSide - pixel % kSide) <= 1) continue;
        ASSERT_NEAR(got[i], wanted[i], 1e-4) << outlier << " at pixel " << pixel << ", output " << i;
      }
    }
  }
}

TEST(Accuracy, EmptyWindowsAndCountsAreExact) {
  constexpr uint32_t kChannels = 16;
  Array mask{{1, 12, 12, kChannels}, {}};
  for (int pixel = 0; pixel < 144; ++pixel)
    mask.values.resize(mask.values.size() + kChannels, pixel / 12 < 5 && pixel % 12 < 6 ? 0 : 1);
  for (const bool counts : {false, true}) {
    XnnBuilder b;
    const uint32_t x = b.input({1, 12, 12, kChannels});
    const Floats weights = counts ? Floats(9 * kChannels * kChannels, 1) : random_floats(9 * kChannels * kChannels, 4);
    b.output(b.node(XNNConv2d,
                    XnnBuilder::convolution(x, b.constant({kChannels, 3, 3, kChannels}, weights), kChannels, kChannels),
                    b.value({1, 12, 12, kChannels})));
    const Floats wanted = run(*start(b.payload(), 1, {.xnnpack_only = true}), {mask}).values;
    const Floats got = run(*start(b.payload()), {mask}).values;
    for (size_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got[i], wanted[i], counts || wanted[i] == 0 ? 0 : 1e-4) << i;
  }
}

TEST(Accuracy, TheLowestWeightsAndInputsDoNotOverflow) {
  constexpr uint32_t kChannels = 32;
  for (const Kind kind : {XNNFullyConnected, XNNDepthwiseConv2d}) {
    XnnBuilder b;
    const auto bytes = [&](float scale, int32_t zero_point) {
      return b.per_tensor(b.value({}, Datatype::qint8), scale, zero_point);
    };
    const uint32_t x = b.unary(XNNConvert, b.input({1, 3, 3, kChannels}), bytes(1.0F / 128, 0));
    const bool is_linear = kind == XNNFullyConnected;
    const uint32_t filter = b.constant(is_linear ? Dims{9, kChannels} : Dims{1, 3, 3, kChannels},
                                       std::vector<int8_t>(9 * kChannels, INT8_MIN), Datatype::qint8);
    b.per_tensor(filter, 1.0F / 128);
    const uint32_t y = bytes(1, 0);
    b.output(b.unary(XNNConvert, is_linear ? b.linear(x, filter, xnn::kNoId, 0, y)
                                           : b.node(kind, XnnBuilder::convolution(x, filter, 1, 1, kChannels), y)));
    on_both_engines(b, {{{1, 3, 3, kChannels}, Floats(9 * kChannels, -1)}},
                    [&](const Floats& got) { EXPECT_EQ(got.at(got.size() / 2), is_linear ? kChannels : 9); });
  }
}

TEST(Accuracy, AClampAfterAnInt8ConvolutionBoundsOnlyItsOwnResult) {
  for (const bool is_read_twice : {false, true}) {
    XnnBuilder b;
    const auto bytes = [&] { return b.per_tensor(b.value({}, Datatype::qint8), 1); };
    const uint32_t x = b.unary(XNNConvert, b.input({1, 1, 3, 1}), bytes());
    const std::vector<int8_t> doubling = {0, 0, 0, 0, 2, 0, 0, 0, 0};
    const uint32_t filter = b.per_tensor(b.constant({1, 3, 3, 1}, doubling, Datatype::qint8), 1);
    const uint32_t y = b.node(XNNConv2d, XnnBuilder::convolution(x, filter, 1, 1), bytes());
    const uint32_t clamped = b.unary(XNNClamp, y, bytes());
    b.bound_last_node(0, 6);
    const uint32_t result = b.unary(XNNConvert, clamped);
    b.output(is_read_twice ? b.binary(XNNAdd, result, b.unary(XNNConvert, y)) : result);
    const Floats wanted = is_read_twice ? Floats{-4, 8, 16} : Floats{0, 4, 6};
    on_both_engines(b, {{{1, 1, 3, 1}, {-2, 2, 5}}}, [&](const Floats& got) { EXPECT_EQ(got, wanted); });
  }
}

// Equal terms round the same way each time, which is the worst case.
TEST(Accuracy, LongSumsDoNotDrift) {
  constexpr uint32_t kSide = 300;
  constexpr uint32_t kTerms = kSide * kSide;
  const Array image{{1, kSide, kSide, 2}, Floats(2 * kTerms, 0.7F)};
  const auto expect_all = [](float wanted) {
    return [wanted](const Floats& got) {
      EXPECT_TRUE(!got.empty() && near(got, Floats(got.size(), wanted), wanted * 2e-5F));
    };
  };
  for (const bool pools : {false, true}) {
    XnnBuilder b;
    const uint32_t x = b.input({1, kSide, kSide, 2});
    b.output(pools ? b.node(XNNAvgPooling2d, XnnBuilder::pool(x, kSide - 1)) : b.unary(XNNGlobalAvgPooling2d, x));
    on_both_engines(b, {image}, expect_all(0.7F));
  }
  XnnBuilder linear;
  const uint32_t row = linear.input({2, kTerms});
  linear.output(linear.linear(row, ones(linear, {3, kTerms})));
  on_both_engines(linear, {{{2, kTerms}, image.values}}, expect_all(0.7F * kTerms));
}

TEST(Accuracy, ALoneWindowThatIsMostlyPaddingAveragesItsPixels) {
  XnnBuilder b;
  auto window = XnnBuilder::pool(b.input({1, 2, 3, 1}), 1000);
  window.stride_height = window.stride_width = 1000;
  window.padding_top = 999;
  window.padding_right = 997;
  b.output(b.node(XNNAvgPooling2d, window));
  on_both_engines(b, {{{1, 2, 3, 1}, {1, 2, 6, 50, 50, 50}}}, [](const Floats& got) { EXPECT_EQ(got, Floats{3}); });
}

TEST(Accuracy, LongProductsOfTwoInputsInEveryLayout) {
  constexpr int64_t kDepth = 40001;
  // Each of the batch's rows is constant, and so is each column.
  Array left{{2, 3, kDepth}, {}};
  for (int row = 1; row <= 6; ++row) left.values.resize(row * kDepth, 0.7F * static_cast<float>(row));
  for (const Kind kind : {XNNBatchMatrixMultiply, XNNFullyConnected}) {
    for (const bool flag : {false, true}) {
      const bool has_rows = flag == (kind == XNNBatchMatrixMultiply);
      Array right{has_rows ? Shape{5, kDepth} : Shape{kDepth, 5}, Floats(5 * kDepth)};
      for (int64_t i = 0; i < 5 * kDepth; ++i)
        right.values[i] = static_cast<float>(1 + (has_rows ? i / kDepth : i % 5));
      XnnBuilder b;
      const uint32_t x = b.input({2, 3, kDepth});
      const uint32_t w = b.input({right.shape.begin(), right.shape.end()});
      const uint32_t flags = flag ? xnn::kTransposeWeights : 0;
      b.output(kind == XNNFullyConnected ? b.linear(x, w, xnn::kNoId, flags)
                                         : b.node(kind, xnn::BinaryNodeT{{}, x, w, 0, flags}));
      const Floats got = run(*start(b.payload(), 2), {left, right}).values;
      ASSERT_EQ(got.size(), 30U);
      for (int i = 0; i < 30; ++i) {
        const int factor = (i / 5 + 1) * (i % 5 + 1);
        EXPECT_NEAR(got[i] / (0.7 * kDepth * factor), 1, 2e-5) << i;
      }
    }
  }
}

}  // namespace
}  // namespace xg::test
