#include <cmath>

#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

using namespace graph;
using ::testing::AllOf;
using ::testing::HasSubstr;

using Visitors = GraphTest;
constexpr CheckOptions kDelegated = {.fully_delegated = true};

TEST(Functions, EachHasItsNode) {
  const std::pair<Fn, const char*> rows[] = {{Fn::kAbs, "XNNAbs"},           {Fn::kNegate, "XNNNegate"},
                                             {Fn::kSquare, "XNNSquare"},     {Fn::kFloor, "XNNFloor"},
                                             {Fn::kCeil, "XNNCeiling"},      {Fn::kTanh, "XNNTanh"},
                                             {Fn::kGelu, "XNNGelu"},         {Fn::kHardswish, "XNNHardswish"},
                                             {Fn::kSigmoid, "XNNSigmoid"},   {Fn::kSqrt, "XNNSquareRoot"},
                                             {Fn::kLog, "XNNLog"},           {Fn::kRsqrt, "XNNReciprocalSquareRoot"},
                                             {Fn::kExp, "XNNExp"},           {Fn::kSin, "XNNSin"},
                                             {Fn::kCos, "XNNCos"},           {Fn::kAdd, "XNNAdd"},
                                             {Fn::kSubtract, "XNNSubtract"}, {Fn::kMultiply, "XNNMultiply"},
                                             {Fn::kDivide, "XNNDiv"},        {Fn::kMinimum, "XNNMinimum"},
                                             {Fn::kMaximum, "XNNMaximum"},   {Fn::kPrelu, "XNNPReLU"}};
  for (const auto& [fn, name] : rows) {
    GraphTester t;
    const bool needs_positive = fn == Fn::kSqrt || fn == Fn::kRsqrt || fn == Fn::kLog;
    const Value x = t.random({t.dim("rows"), 37}, needs_positive ? 0.1 : -4, 4);
    t.check({about(fn).arity == 1 ? t.unary(fn, x) : t.binary(fn, x, t.random({1, 37}, 0.5, 2))}, kDelegated);
    EXPECT_EQ(t.steps(), name);
  }
}

TEST_F(Visitors, WhatXnnpackGetsWrongAtExtremesGoesToAKernel) {
  const Value x = mul(random({4}, 1, 1), numbers({4}, {0, 5e29, 3e38, 1e-41}));
  check({unary(Fn::kSigmoid, x), unary(Fn::kRsqrt, slice(x, 0, 0, 3)), x}, {.tolerance = 1e-6});
  EXPECT_EQ(steps(), "XNNMultiply Map Map");
  EXPECT_TRUE(graph().notes.empty());
}

TEST_F(Visitors, FullDelegationPrintsTheCaveat) {
  check({unary(Fn::kSigmoid, random({4}))}, kDelegated);
  EXPECT_THAT(graph().notes, ::testing::ElementsAre(HasSubstr("sigmoid may give NaN")));
}

TEST_F(Visitors, FunctionsWithAParameter) {
  const Value x = random({3, 9}, -3, 3);
  check({binary(Fn::kPrelu, x, 0.2), binary(Fn::kElu, x, 1.5), clamp(x, -1, 0), cast(x, DType::kF16),
         make(Normalize{NormalizeOp::kSoftmax, 1}, {x})});
  EXPECT_EQ(steps(), "XNNLeakyReLU XNNELU XNNClamp XNNConvert XNNSoftmax");
}

TEST_F(Visitors, Convolutions) {
  const Value x = random({dim("batch", 1, 3, 2), dim("height", 7, 12, 9), 8, 6});
  const Window window = {.size = {3, 2}, .stride = {2, 1}, .dilation = {1, 2}, .before = {1, 0}, .after = {2, 1}};
  check({clamp(make(Conv{window, 2}, {x, weights({10, 3, 2, 3}), weights({10})}), -1, 0),
         make(Conv{window, 6}, {x, weights({12, 3, 2, 1})}),
         make(ConvTranspose{window, 3, {1, 0}}, {x, weights({9, 3, 2, 2}), weights({9})})});
  EXPECT_EQ(steps(), "XNNConv2d XNNDepthwiseConv2d XNNConvTranspose2d");
}

TEST_F(Visitors, PoolsAndResize) {
  const Value x = random({1, 7, 8, dim("channels")});
  const Window window = {.size = {3, 2}, .stride = {2, 2}, .before = {1, 0}, .after = {1, 1}};
  check({make(MaxPool{window}, {x}), make(AvgPool{window}, {x}), reduce(ReduceOp::kMean, x, {1, 2}),
         make(Resize{10, 5}, {x}), make(Resize{3, 11, true}, {x})});
  EXPECT_EQ(
      steps(),
      "XNNMaxPooling2d XNNAvgPooling2d XNNGlobalAvgPooling2d XNNStaticResizeBilinear2D XNNStaticResizeBilinear2D");
}

TEST_F(Visitors, NanSurvivesPoolsAndActivations) {
  const Value x = add(random({1, 6, 6, 9}), numbers({6, 1, 1}, {0, NAN, 0, 0, NAN, 0}));
  check({make(MaxPool{{.size = {2, 2}}}, {x}), clamp(x, 0, 1), binary(Fn::kMaximum, x, flip(x, 1)), x});
}

TEST_F(Visitors, Products) {
  const Value x = random({2, dim("tokens"), 8});
  check({linear(x, weights({5, 8}), weights({5})), linear(x, random({3, 8})), matmul(x, transpose(x, 1, 2)),
         matmul(x, random({1, 8, 3}))});
  EXPECT_EQ(steps(), "XNNFullyConnected XNNFullyConnected XNNBatchMatrixMultiply XNNBatchMatrixMultiply");
}

TEST_F(Visitors, Movement) {
  const Value x = random({dim("batch"), 3, 4});
  const Value part = slice(x, 1, 1, 2);
  check({transpose(x, 0, 2), pad(x, {0, 1, 0}, {0, 0, 2}, 7), concat({x, part}, 1), concat({x, x, x}, 0),
         concat({x, x, x, x}, 2), concat({x, part, x, part, x}, 1), x},
        kDelegated);
  EXPECT_EQ(steps(),
            "XNNStaticTranspose XNNStaticConstantPad XNNStaticSlice XNNConcatenate2 XNNConcatenate3 "
            "XNNConcatenate4 XNNConcatenate5 XNNCopy");
}

TEST_F(Visitors, SixteenBitWeightsStaySmall) {
  check({linear(random({2, 256}), cast(weights({256, 256}, -1, 1, DType::kBF16), DType::kF32))});
  EXPECT_LT(data_bytes(), 256U * 256 * 2 + 2000);
}

TEST_F(Visitors, FullDelegationComposesWhatKernelsWouldDo) {
  const Value x = random({2, 4, 5, 6});
  const Value kv = random({2, 2, 5, 6});
  check({make(Normalize{NormalizeOp::kLayer, 3, 1e-5F}, {x, weights({6}), weights({6})}),
         make(Normalize{NormalizeOp::kSoftmax, 1}, {x}), reduce(ReduceOp::kSum, x, {0, 3}), unary(Fn::kSilu, x),
         unary(Fn::kGeluTanh, x), make(Attention{0.4F, true}, {x, kv, kv, random({1, 1, 5, 5})}),
         make(Rope{true}, {x, weights({1, 1, 5, 6}), weights({1, 1, 5, 6})}), concat(Values(7, x), 2),
         slice(x, 3, 1, 2, 3), broadcast(slice(x, 1, 0, 1), x->shape),
         make(MaxPool{{.size = {2, 1}, .stride = {3, 2}}}, {x})},
        kDelegated);
  EXPECT_THAT(steps(), ::testing::MatchesRegex("(XNN[A-Za-z0-9]+ ?)+"));
}

TEST_F(Visitors, FullDelegationPoolsForExtremesAndLogSoftmax) {
  const Value x = random({dim("batch"), 5, 1, 6}, -200, 200);
  check({reduce(ReduceOp::kMaximum, x, {1, 2}), reduce(ReduceOp::kMinimum, x, {1, 3}),
         make(Normalize{NormalizeOp::kLogSoftmax, 1}, {x})},
        kDelegated);
  EXPECT_THAT(steps(), ::testing::MatchesRegex("(XNN[A-Za-z0-9]+ ?)+"));
}

TEST_F(Visitors, FullDelegationGivesEveryReason) {
  graph().set_origin({"sort_1", "aten.sort.default", "head.picker", "model.py:12"});
  const Value order = make(Sort{0, 3}, {random({5})});
  EXPECT_THAT(refusal({order, unary(Fn::kErf, random({2}))}),
              AllOf(HasSubstr("no Sort"), HasSubstr("no Erf"), HasSubstr("in head.picker at model.py:12")));
}

}  // namespace
}  // namespace xg::testing
