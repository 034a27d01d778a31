#include "graph/graph.h"

#include <gtest/gtest.h>

#include <random>

#include "base/checked.h"
#include "base/error.h"
#include "graph/reference/interpreter.h"
#include "graph/reference/streaming.h"
#include "graph/rewriter.h"

namespace xg::graph {
namespace {

const Size kTokens = Size::symbol("tokens", 1, 100, 7);
const Size kBatch = Size::symbol("batch", 1, INT64_MAX, 2);

Value counting(const Builder& b, const Dims& sizes) {
  std::vector<double> values(element_count(to_shape(sizes)).value());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 251) - 125;
  return b.constant(Tensor::from_floats(DType::kF32, sizes, values));
}

TEST(Size, SeesThroughRearrangement) {
  EXPECT_EQ((kTokens + 1) * kBatch, kBatch + kBatch * kTokens);
  EXPECT_EQ(floor_divide(kTokens * kBatch * 6, kBatch * 2), kTokens * 3);
  EXPECT_EQ(minimum(kTokens, 100), kTokens);
  EXPECT_EQ(at_most(kTokens, 100), 1);
  EXPECT_FALSE(at_most(kTokens, 99).is_static());
}

TEST(Size, RandomExpressionsAgreeWithIntegers) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    std::mt19937 engine(seed);
    const Bindings at = {{"tokens", 1 + engine() % 100}, {"batch", 1 + engine() % 9}};
    std::vector<std::pair<Size, int64_t>> pool = {
        {kTokens, at.at("tokens")}, {kBatch, at.at("batch")}, {-3, -3}, {4, 4}};
    for (int i = 0; i < 5; ++i) {
      const auto [a, x] = pool[engine() % pool.size()];
      const auto [b, y] = pool[engine() % pool.size()];
      const auto [d, z] = pool[engine() % 4];
      const std::vector<std::pair<Size, int64_t>> choices = {{a + b, x + y},
                                                             {a - b, x - y},
                                                             {a * d, x * z},
                                                             {floor_divide(a, d), floor_div(x, z)},
                                                             {modulo(a, d), floor_mod(x, z)},
                                                             {minimum(a, b), std::min(x, y)},
                                                             {at_most(a, b), x <= y}};
      const auto [size, value] = pool.emplace_back(choices[engine() % choices.size()]);
      ASSERT_EQ(size.evaluate(at), value) << size.text() << ", seed " << seed;
      ASSERT_TRUE(size.lowest() <= value && value <= size.highest()) << size.text() << ", seed " << seed;
    }
  }
}

TEST(Graph, MergesRepeatedNodesAndDropsDeadOnes) {
  Graph graph;
  const Builder b(graph);
  const Value x = b.input("x", DType::kF32, {kTokens, 4});
  EXPECT_EQ(b.binary(Fn::kAdd, x, 1.0), b.binary(Fn::kAdd, x, 1.0));
  EXPECT_EQ(b.transpose(b.transpose(x, 0, 1), 0, 1), x);
  b.output("y", b.unary(Fn::kAbs, x));
  EXPECT_EQ(graph.live_nodes().size(), 2U);
}

TEST(Graph, GuardsWhatRangesDoNotProve) {
  Graph graph;
  const Builder b(graph);
  b.output("y", b.slice(b.input("x", DType::kF32, {kTokens}), 0, 2, 3));
  EXPECT_NO_THROW(bind_symbols(graph, {{5}}));
  EXPECT_THROW(bind_symbols(graph, {{4}}), Error);
  EXPECT_THROW(b.linear(counting(b, {2, 3}), counting(b, {4, 5})), Error);
}

TEST(Rewriter, CountsTheUsersOfWhatARuleLeaves) {
  Graph graph;
  const Builder b(graph);
  const Value x = b.input("x", DType::kF32, {4});
  const Value once = b.unary(Fn::kAbs, x);
  const Value twice = b.unary(Fn::kSquare, x);
  b.output("a", b.unary(Fn::kTanh, b.unary(Fn::kRound, once)));
  b.output("b", b.unary(Fn::kTanh, b.unary(Fn::kRound, twice)));
  b.output("c", twice);
  std::vector<bool> seen;
  Rewriter::run(graph, [&](Rewriter& r, Value node) {
    if (node->is(Fn::kTanh)) seen.push_back(r.has_one_user(node->input(0)));
    return node->is(Fn::kRound) ? node->input(0) : nullptr;
  });
  EXPECT_EQ(seen, (std::vector{true, false}));
  EXPECT_EQ(graph.outputs[0].value->input(0), once);
}

TEST(Streaming, SmallSlabsMakeUpTheWhole) {
  Graph graph;
  const Builder b(graph);
  const Value filter = counting(b, {96, 64, 3, 3});
  const Value folded = b.mul(b.permute(filter, {0, 2, 3, 1}), counting(b, {96, 1, 1, 1}));
  const Value rows = b.reshape(folded, {1, 96, 576});
  for (const Value value :
       {folded, b.transpose(rows, 1, 2), b.sub(rows, b.reduce(ReduceOp::kMean, rows, {1})),
        b.concat({rows, b.flip(rows, 1)}, 2), b.make(PackInt4{}, {b.cast(b.clamp(rows, -8, 7), DType::kI8)})}) {
    std::vector<double> streamed;
    for_each_slab(value, [&](const Tensor& slab) {
      EXPECT_LT(slab.elements(), 20000);
      for (const double element : slab.floats()) streamed.push_back(element);
    });
    EXPECT_EQ(streamed, evaluate_constant(value).floats()) << to_text(*value);
  }
}

}  // namespace
}  // namespace xg::graph
