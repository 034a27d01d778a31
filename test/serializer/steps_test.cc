#include <cmath>

#include "lowering/calibration/graph_runner.h"
#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

using namespace graph;
using ::testing::HasSubstr;

class Steps : public GraphTest {
 protected:
  // One layer of a decoder, with a cache of 16 positions. Its inputs are token ids and the first position.
  Value decoder(DType cache_dtype) {
    const Size count = dim("tokens", 1, 8, 3);
    const Value x = take(weights({10, 8}), 0, random({count}, 0, 9, DType::kI64));
    const Value positions = add(iota(count), random({1}, 0, 8, DType::kI64));
    const auto heads = [&] { return transpose(reshape(linear(x, weights({8, 8})), {1, count, 2, 4}), 1, 2); };
    const auto cached = [&](const char* name) {
      const Value cache = state(name, {1, 2, 16, 4}, 0, cache_dtype);
      const Value next = make(Scatter{2}, {cache, along_axis(positions, 2, 4), cast(heads(), cache_dtype)});
      graph().updates.push_back({cache, next});
      return cast(next, DType::kF32);
    };
    const Value mask = binary(Fn::kLessEqual, iota(16, 3, 4), along_axis(positions, 2, 4));
    const Value mixed = make(Attention{0.5F}, {heads(), cached("keys"), cached("values"), mask});
    return reshape(transpose(mixed, 1, 2), {count, 8});
  }
  Result<std::vector<Tensor>> decode(const std::vector<int64_t>& ids, int64_t position) const {
    return run({Tensor::from_integers(DType::kI64, {std::ssize(ids)}, ids),
                Tensor::from_integers(DType::kI64, {1}, {&position, 1})});
  }
};

TEST_F(Steps, APrefillEqualsSingleSteps) {
  check({decoder(DType::kF32)});
  const std::vector<int64_t> ids = {3, 1, 4, 1, 5, 9, 2};
  ASSERT_TRUE(session().reset().ok());
  const Tensor prefilled = (*decode(ids, 0))[0];
  ASSERT_TRUE(session().reset().ok());
  std::vector<double> stepped;
  for (int64_t position = 0; position < std::ssize(ids); ++position) {
    for (const double value : (*decode({ids[position]}, position))[0].floats()) stepped.push_back(value);
  }
  EXPECT_TRUE(is_close(Tensor::from_floats(DType::kF32, prefilled.sizes, stepped), prefilled));
}

TEST_F(Steps, TheCacheIsWrittenInPlaceAndTakesNoBytes) {
  check({decoder(DType::kBF16)}, {.tolerance = 1e-4});
  EXPECT_THAT(steps(), ::testing::Not(HasSubstr("Copy")));
  EXPECT_LT(data_bytes(), 3000U);
}

TEST_F(Steps, ABadTokenOrPositionIsAnErrorAndHarmsNothing) {
  check({decoder(DType::kF32)});
  const Tensor before = (*decode({2}, 0))[0];
  EXPECT_THAT(decode({10}, 0).status().message(), HasSubstr("10"));
  EXPECT_THAT(decode({1, 1}, 15).status().message(), HasSubstr("16"));
  EXPECT_TRUE(is_close((*decode({2}, 0))[0], before));
}

TEST_F(Steps, OldStateThatIsReadLaterIsNotOverwritten) {
  const Value kept = state("kept", {5}, 2);
  const Value next = make(Scatter{0, ScatterMode::kAdd}, {kept, random({2}, 0, 4, DType::kI64), random({2})});
  graph().updates.push_back({kept, next});
  check({sub(next, kept), kept});
}

TEST_F(Steps, StatesMaySwap) {
  const Value a = state("a", {2, 2}, 1);
  const Value b = state("b", {2, 2}, 2);
  const Value c = state("c", {2, 2});
  graph().updates = {{a, transpose(b, 0, 1)}, {b, c}, {c, add(a, random({2, 2}))}};
  check({a});
}

TEST_F(Steps, OutputsMayBeInputsConstantsRepeatsOrEmpty) {
  const Value x = random({dim("rows"), 3});
  const Value y = unary(Fn::kAbs, x);
  check({x, y, y, slice(y, 1, 1, 1), weights({2}), size_value(x->shape[0]), slice(x, 1, 0, 0)});
}

TEST_F(Steps, AChainOfElementwiseNodesIsOneStep) {
  const Value x = random({dim("rows"), 19});
  const Value y = mul(unary(Fn::kSilu, x), transpose(random({19, x->shape[0]}), 0, 1));
  check({where(binary(Fn::kLess, y, x), unary(Fn::kErf, y), binary(Fn::kElu, y, 0.5))});
  EXPECT_EQ(steps(), "Map");
}

TEST_F(Steps, ALargeRepetitionIsNotStored) {
  check({concat({broadcast(weights({1, 300}), {300, 300}), random({1, 300})}, 0)});
  EXPECT_LT(data_bytes(), 2000U);
}

TEST_F(Steps, WindowsThatXnnpackLacksAreComposed) {
  const Value x = random({2, dim("height", 5, 9, 6), 7, 4});
  const Window odd = {.size = {2, 2}, .stride = {3, 1}, .dilation = {1, 2}, .before = {1, 0}, .after = {0, 1}};
  check({make(Conv{odd, 2}, {x, random({6, 2, 2, 2}), random({6})}),
         make(ConvTranspose{odd, 2, {1, 1}}, {x, weights({6, 2, 2, 2}), weights({6})}), make(MaxPool{odd}, {x}),
         make(MaxPool{odd}, {cast(binary(Fn::kMultiply, x, 99.0), DType::kI64)}), make(Resize{x->shape[1] * 2, 3}, {x}),
         make(Resize{1, x->shape[1], true}, {x})});
}

TEST_F(Steps, ProductsOfAnyRankAndOfNothing) {
  const Value x = random({2, 1, 2, 1, 2, 3, 4});
  check({linear(x, weights({2, 4})), matmul(x, random({1, 3, 1, 1, 2, 4, 2})), add(x, x),
         linear(random({3, 0}), weights({2, 0}), weights({2}))});
}

TEST_F(Steps, HugeIndicesAreNotStored) {
  const Value x = random({8});
  const Value index = binary(Fn::kRemainder, iota(1 << 22), 8.0);
  output("y", reduce(ReduceOp::kMaximum, gather(x, 0, index), {0}));
  const lowering::OpenedGraph opened = lowering::write_and_open(graph());
  EXPECT_LT(opened.model->data().size(), 1000U);
}

}  // namespace
}  // namespace xg::testing
