#include <cfloat>
#include <cmath>

#include "base/error.h"
#include "passes/passes.h"
#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

using namespace graph;

class Passes : public GraphTest {
 protected:
  // As the importer writes a convolution.
  Value conv_nchw(Value x, int64_t channels, int64_t size = 3) {
    const Value filter = permute(weights({channels, x->shape[1].value(), size, size}), {0, 2, 3, 1});
    return permute(make(Conv{{.size = {size, size}}}, {permute(x, {0, 2, 3, 1}), filter}), {0, 3, 1, 2});
  }
  Value softmax(Value x) const { return make(Normalize{NormalizeOp::kSoftmax, x->rank() - 1}, {x}); }
  Value scores(Value query, Value key) const {
    return binary(Fn::kDivide, matmul(query, transpose(key, key->rank() - 2, key->rank() - 1)), 3.0);
  }
  Value lower_triangle(const Size& size) const { return binary(Fn::kLessEqual, iota(size, 1, 2), iota(size, 0, 2)); }
};

TEST_F(Passes, BatchNormPadAndActivationFoldIntoAConvolution) {
  Value x = pad(random({dim("batch", 1, 3, 2), 2, 7, 7}), {0, 0, 1, 0}, {0, 0, 2, 1});
  x = clamp(add(mul(conv_nchw(x, 4), weights({1, 4, 1, 1})), weights({1, 4, 1, 1})), 0, 6);
  check({conv_nchw(x, 5)});
  EXPECT_EQ(steps(), "XNNStaticTranspose XNNConv2d XNNConv2d XNNStaticTranspose");
}

TEST_F(Passes, NothingFoldsAcrossASharedValue) {
  const Value product = linear(random({3, 4}), weights({5, 4}));
  check({clamp(product, 0, 1), mul(product, weights({5})), product});
  EXPECT_EQ(steps(), "XNNFullyConnected XNNClamp XNNMultiply");
}

TEST_F(Passes, AnInfiniteScaleStaysOutOfTheWeights) {
  check({mul(linear(random({3, 4}), weights({2, 4})), numbers({2}, {INFINITY, 2}))});
  EXPECT_EQ(count("Multiply"), 1U);
}

TEST_F(Passes, PermutesCancelAcrossBranchesGatesAndReshapes) {
  const Value x = conv_nchw(random({1, 3, dim("height", 5, 9, 6), 6}), 4);
  const Value gate = unary(Fn::kSigmoid, conv_nchw(reduce(ReduceOp::kMean, x, {2, 3}), 4, 1));
  const Value joined = conv_nchw(concat({mul(x, gate), slice(x, 1, 1, 2)}, 1), 8, 1);
  check({transpose(reshape(joined, {1, 8, joined->shape[2] * 4}), 1, 2)});
  EXPECT_EQ(count("Permute"), 1U);
}

TEST_F(Passes, ADecomposedLinearIsOneNode) {
  const Value x = random({dim("batch"), dim("tokens"), 4});
  const Value flat = matmul(reshape(x, {x->shape[0] * x->shape[1], 4}), transpose(weights({6, 4}), 0, 1));
  check({clamp(reshape(add(flat, weights({6})), {x->shape[0], x->shape[1], 6}), 0, INFINITY)});
  EXPECT_EQ(steps(), "XNNFullyConnected");
  EXPECT_EQ(count("Reshape"), 0U);
}

TEST_F(Passes, NormsAndSoftmaxAreFoundByTheirStructure) {
  const Value x = random({2, 6, dim("tokens", 2)});
  const auto padded = [&](Value y, int axis) {
    return binary(Fn::kAdd, reduce(ReduceOp::kMean, binary(Fn::kPow, y, 2.0), {axis}), 1e-2);
  };
  const Value centred = sub(x, reduce(ReduceOp::kMean, x, {1}));
  const Value exp = unary(Fn::kExp, sub(x, reduce(ReduceOp::kMaximum, x, {1})));
  check({mul(x, unary(Fn::kRsqrt, padded(x, 2))),
         add(mul(weights({6, 1}), div(centred, unary(Fn::kSqrt, padded(centred, 1)))), weights({6, 1})),
         div(exp, reduce(ReduceOp::kSum, exp, {1}))});
  EXPECT_EQ(steps(), "Normalize Normalize Normalize");
}

TEST_F(Passes, ANormOverAnotherTensorIsNoNorm) {
  const Value mean = reduce(ReduceOp::kMean, unary(Fn::kSquare, random({3, 8})), {1});
  check({mul(random({3, 8}), unary(Fn::kRsqrt, binary(Fn::kAdd, mean, 1e-5)))});
  EXPECT_EQ(count("Normalize"), 0U);
}

TEST_F(Passes, BothKindsOfRope) {
  const Value x = random({2, dim("tokens"), 8});
  const Value cos = random({1, x->shape[1], 8});
  const Value sin = random(cos->shape);
  const Value halves = concat({unary(Fn::kNegate, slice(x, 2, 4, 4)), slice(x, 2, 0, 4)}, 2);
  const Value pairs =
      concat({unsqueeze(unary(Fn::kNegate, slice(x, 2, 1, 4, 2)), 3), unsqueeze(slice(x, 2, 0, 4, 2), 3)}, 3);
  check({add(mul(x, cos), mul(halves, sin)), add(mul(sin, reshape(pairs, x->shape)), mul(cos, x))});
  EXPECT_EQ(steps(), "Rope Rope");
}

TEST_F(Passes, AConstantCausalMaskAndRepeatedHeadsGo) {
  const auto repeated = [&](Value x) { return reshape(broadcast(unsqueeze(x, 2), {1, 2, 3, 5, 4}), {1, 6, 5, 4}); };
  const Value raw = scores(random({1, 6, 5, 4}), repeated(random({1, 2, 5, 4})));
  check({matmul(softmax(where(unary(Fn::kNot, lower_triangle(5)), scalar(-FLT_MAX), raw)),
                repeated(random({1, 2, 5, 4})))});
  EXPECT_EQ(steps(), "Attention");
  EXPECT_EQ(count("Broadcast"), 0U);
  EXPECT_EQ(data_bytes(), 0U);
}

TEST_F(Passes, HiddenRowsKeepWhatSoftmaxGives) {
  const Value x = random({4, 3, 8});
  const Value hides_all = numbers({3, 1}, {1, 0, 1}, DType::kBool);
  const auto attend = [&](Value fill) { return matmul(softmax(where(hides_all, scores(x, x), fill)), x); };
  check({attend(scalar(-INFINITY)), attend(scalar(-FLT_MAX)), attend(scalar(-100))});
  EXPECT_EQ(count("Attention"), 2U);
}

TEST_F(Passes, ADecomposedAttentionIsFound) {
  const Size tokens = dim("tokens");
  const Value x = random({2, 3, tokens, 4});
  const Value flat = reshape(binary(Fn::kMultiply, x, 0.5), {6, tokens, 4});
  Value raw = reshape(matmul(flat, reshape(transpose(x, 2, 3), {6, 4, tokens})), {2, 3, tokens, tokens});
  raw = add(raw, where(random({2, 1, 1, tokens}, 0, 1, DType::kBool), scalar(0), scalar(-INFINITY)));
  const Value any = reduce(ReduceOp::kMaximum, unary(Fn::kNot, binary(Fn::kEqual, raw, -INFINITY)), {3});
  const Value safe = where(unary(Fn::kNot, any), full(raw->shape, 0), softmax(raw));
  check({reshape(matmul(reshape(safe, {6, tokens, tokens}), reshape(x, {6, tokens, 4})), x->shape)});
  EXPECT_EQ(steps(), "Attention");
}

TEST_F(Passes, AFilledScoreHidesItsKey) {
  // The logarithm makes NaN of the keys that are hidden.
  const Value sign = numbers({5, 1}, {1, -1, 1, 1, -1});
  const Value keys = unary(Fn::kLog, mul(random({1, 2, 5, 4}, 1, 2), sign));
  const Value hidden = binary(Fn::kLess, mul(random({5}, 1, 2), reshape(sign, {5})), 0.0);
  const Value scores = matmul(random({1, 2, dim("tokens"), 4}), transpose(keys, 2, 3));
  check({matmul(softmax(where(hidden, scalar(-3e38), scores)), random({1, 2, 5, 3}))});
  EXPECT_EQ(count("Attention"), 1U);
  const runtime::TensorView result = or_throw(session().output(0));
  EXPECT_TRUE(std::isfinite(*result.as<float>()));
}

TEST_F(Passes, OnlyTheRowsThatAreReadAreComputed) {
  const Value x = random({1, dim("tokens"), 8});
  const Value hidden =
      add(x, unary(Fn::kGelu, linear(make(Normalize{NormalizeOp::kRms, 2, 1e-5F}, {x}), weights({8, 8}))));
  output("logits", linear(hidden, weights({20, 8})));
  passes::keep_last_logits(graph());
  check({});
  for (const Value node : graph().live_nodes()) EXPECT_TRUE(node == x || is_static(node->shape)) << to_text(*node);
}

TEST_F(Passes, ACheckThatAlwaysFailsRefusesTheModel) {
  Builder::check(binary(Fn::kLess, scalar(2), scalar(1)), "two is small");
  EXPECT_THAT(refusal({random({2})}, false), ::testing::HasSubstr("two is small"));
}

TEST_F(Passes, WrittenOutActivationsAreNamed) {
  const Value x = random({dim("rows"), 8}, -4, 4);
  const auto times = [&](Value y, double number) { return binary(Fn::kMultiply, y, number); };
  const auto plus = [&](Value y, double number) { return binary(Fn::kAdd, y, number); };
  const Value cubic = add(x, times(binary(Fn::kPow, x, 3.0), 0.044715));
  check({times(mul(x, plus(unary(Fn::kErf, binary(Fn::kDivide, x, std::sqrt(2.0))), 1)), 0.5),
         mul(times(x, 0.5), plus(unary(Fn::kTanh, times(cubic, 0.7978845608)), 1)),
         mul(x, clamp(plus(times(x, 1.0 / 6), 0.5), 0, 1)), times(mul(x, plus(unary(Fn::kErf, times(x, 0.7)), 1)), 0.5),
         mul(x, clamp(plus(times(x, 0.2), 0.5), 0, 1))});
  for (const char* name : {"Gelu", "GeluTanh", "Hardswish", "Erf", "Clamp"}) EXPECT_EQ(count(name), 1U) << name;
}

TEST_F(Passes, TransposedConvolutionsOfImagesAreWidened) {
  const Value x = random({dim("batch"), 3, 4, 16});
  const Window overlapping = {.size = {4, 6}, .stride = {2, 3}, .before = {1, 2}, .after = {1, 0}};
  check({make(ConvTranspose{overlapping, 1, {1, 0}}, {x, weights({5, 4, 6, 16}), weights({5})}),
         make(ConvTranspose{{.size = {2, 2}, .stride = {2, 2}}}, {x, weights({3, 2, 2, 16})})});
  EXPECT_EQ(count("ConvTranspose"), 0U);
}

TEST_F(Passes, ConvolutionsOverOneAxisAreWidened) {
  const Value x = random({dim("batch"), 1, dim("length"), 16});
  const auto upsampled = [&](int64_t size) {
    const Window window = {.size = {1, size}, .stride = {1, 3}, .before = {0, 2}, .after = {0, 1}};
    return make(ConvTranspose{window, 1, {0, 1}}, {x, weights({5, 1, size, 16}), weights({5})});
  };
  const Window window = {.size = {1, 3}, .dilation = {1, 2}, .before = {0, 3}, .after = {0, 1}};
  check({upsampled(6), upsampled(7), make(Conv{window}, {x, weights({2, 1, 3, 16}), weights({2})})});
  for (const char* name : {"ConvTranspose", "Conv", "Linear"}) EXPECT_EQ(count(name), 1U) << name;
}

}  // namespace

}  // namespace xg::testing
