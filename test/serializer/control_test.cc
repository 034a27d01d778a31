#include "graph/compose/control.h"

#include <future>

#include "base/error.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/fourier.h"
#include "graph/compose/random.h"
#include "graph/compose/recurrent.h"
#include "graph/compose/selection.h"
#include "lowering/calibration/graph_runner.h"
#include "passes/quantizer/quantizer.h"
#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

using namespace graph;
using namespace graph::compose;
using ::testing::HasSubstr;

Tensor whole_number(int64_t value) { return Tensor::from_integers(DType::kI64, {}, {&value, 1}); }

class Control : public GraphTest {
 protected:
  std::unique_ptr<runtime::Session> start(const runtime::SessionOptions& options = {}) {
    return or_throw(runtime::Session::create(lowering::write_and_open(graph()).model, options));
  }
};

TEST_F(Control, ABranchThatIsNotTakenCannotFail) {
  const Value table = random({5, 3});
  const Value index = random({}, 0, 4, DType::kI64);
  const auto picked = [&] { return Values{row_at(*this, table, 0, index)}; };
  check(branch(*this, binary(Fn::kLess, index, 5.0), picked, [&] { return Values{full({2}, 7)}; }));
  const auto result = run({Tensor::from_floats(DType::kF32, {5, 3}, std::vector<double>(15)), whole_number(99)});
  EXPECT_EQ(or_throw(result).at(0).floats(), std::vector<double>({7, 7}));
}

TEST_F(Control, WhatALoopCarriesMayGrow) {
  const Value first = random({dim("length"), 2});
  check(loop(*this, random({}, 0, 3, DType::kI64), nullptr, {first}, [&](Value, const Values& all) {
    const Value mean = reduce(ReduceOp::kMean, all[0], {0});
    return Iteration{{concat({all[0], unary(Fn::kTanh, mean)}, 0)}, {mean}};
  }));
}

TEST_F(Control, AMeasuredSizeOutsideItsRangeFailsOnlyThatCall) {
  check({iota(measure(random({}, 0, 9, DType::kI64), 9))});
  EXPECT_THAT(run({whole_number(10)}).status().message(), HasSubstr("the size 10, which must be from 0 to 9"));
  EXPECT_EQ(or_throw(run({whole_number(2)})).at(0).integers(), Dims({0, 1}));
}

TEST_F(Control, AConditionOnAMeasuredSizeIsChecked) {
  const Value x = random({3});
  output("sum", add(x, cast(iota(measure(input("count", DType::kI64, {}))), DType::kF32)));
  const auto session = start();
  lowering::set_inputs(*session, {Tensor::from_floats(DType::kF32, {3}, std::vector<double>(3)), whole_number(4)});
  EXPECT_THAT(session->run().message(), HasSubstr("broadcast sizes must be equal"));
}

TEST_F(Control, AnEndlessLoopCanBeCancelled) {
  output("never", loop(*this, nullptr, nullptr, {scalar(0)}, [&](Value, const Values& x) { return Iteration{x}; })[0]);
  const auto session = start();
  std::future<Status> status = std::async(std::launch::async, [&] { return session->run(); });
  while (status.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) session->cancel();
  EXPECT_EQ(status.get().code(), Code::kCancelled);
}

TEST_F(Control, LayersInABodyAreQuantized) {
  const Value x = random({dim("rows"), 64});
  const Value weight = weights({64, 64});
  output("y", scan(*this, x->shape[0], {}, [&](Value index, const Values&) {
           return Iteration{{}, {linear(row_at(*this, x, 0, index), weight)}};
         })[0]);
  EXPECT_EQ(passes::quantize(graph(), {}).layers.at(0).format, "int8 per channel");
  check({}, {.tolerance = 1e-4});
  EXPECT_LT(data_bytes(), 2 * 64 * 64);
}

TEST(RecurrentLayers, EveryCellMatchesAtEveryWidthAndBatch) {
  uint32_t seed = 0;
  for (const Cell cell : {Cell::kLstm, Cell::kGru, Cell::kTanh, Cell::kRelu}) {
    for (const int64_t width : {1, 16, 37}) {
      for (const bool is_delegated : {false, true}) {
        GraphTester t(++seed);
        const Size batch = is_delegated ? 2 : t.dim("batch", 1, 7, 2);
        const int64_t rows = Recurrent::gates(cell) * width;
        const CellWeights weights = {t.weights({rows, 3}), t.weights({rows, width}, -0.2, 0.2), t.weights({rows}),
                                     t.weights({rows})};
        const Value x = t.random({is_delegated ? 3 : t.dim("length", 0), batch, 3});
        Values state = {t.random({batch, width})};
        if (cell == Cell::kLstm) state.push_back(t.random({batch, width}));
        const Value outputs = sweep(t, cell, weights, x, state, width == 16);
        state.push_back(outputs);
        t.check(state, {.fully_delegated = is_delegated});
        EXPECT_EQ(t.count("Recurrent"), is_delegated ? 0 : 1);
      }
    }
  }
}

TEST_F(Control, FourierTransformsTakeAnyLength) {
  const Size length = dim("length", 1, 97, 60);
  const Complex z = {random({2, length}), random({2, length})};
  const Complex wide = transformed(*this, z.map([&](Value x) { return cast(x, DType::kF64); }), length, length, false);
  check({wide.real, wide.imaginary, transformed(*this, {z.real}, length + 2, 2, true).imaginary});
  EXPECT_EQ(count("Fourier"), 2);
}

TEST_F(Control, ALongTransformIsProductsWhenFullyDelegated) {
  check({transformed(*this, {random({2, 600})}, 600, 301, true).real}, {.fully_delegated = true});
}

TEST_F(Control, RandomNumbersHaveTheirDistributions) {
  constexpr int64_t kCount = 40'000;
  const Value weights = numbers({3}, {1, 0, 3});
  const Value by_iteration = scan(*this, kCount, {}, [&](Value, const Values&) {
    return Iteration{{}, {random_uniform(*this, {}, DType::kF32)}};
  })[0];
  const Value uniform = random_uniform(*this, {kCount}, DType::kF32);
  const Value normal = random_normal(*this, {kCount}, DType::kF32);
  // Each with its mean and its variance.
  const std::vector<std::tuple<Value, double, double>> drawn = {
      {uniform, 0.5, 1.0 / 12},
      {by_iteration, 0.5, 1.0 / 12},
      {sub(uniform, random_uniform(*this, {kCount}, DType::kF32)), 0, 1.0 / 6},
      {normal, 0, 1},
      {unary(Fn::kSquare, normal), 1, 2},
      {random_exponential(*this, {kCount}, DType::kF64), 1, 1},
      {random_classes(*this, weights, kCount), 1.5, 0.75}};
  for (const auto& each : drawn) output(cat("drawn", graph().outputs.size()), cast(std::get<0>(each), DType::kF64));
  const auto session = start();
  or_throw(session->run());
  for (size_t i = 0; const auto& [value, mean, variance] : drawn) {
    double sum = 0;
    double squares = 0;
    for (const double x : std::span(or_throw(session->output(i++)).as<double>(), kCount)) {
      sum += x - mean;
      squares += (x - mean) * (x - mean);
    }
    EXPECT_NEAR(sum / kCount, 0, 4 * std::sqrt(variance / kCount)) << i;
    EXPECT_NEAR(squares / kCount, variance, 0.08 * variance) << i;
  }
  EXPECT_THAT(graph().notes, ::testing::Contains(HasSubstr("distribution")));
}

TEST_F(Control, RandomNumbersFollowTheSeedAndChangeWithEachCall) {
  output("x", random_uniform(*this, {}, DType::kF64));
  const auto draw = [](runtime::Session& session) {
    or_throw(session.run());
    return *or_throw(session.output(0)).as<double>();
  };
  const auto session = start({.seed = 5});
  const double first = draw(*session);
  const double second = draw(*session);
  EXPECT_NE(first, second);
  EXPECT_THAT(draw(*start({.seed = 6})), ::testing::Not(::testing::AnyOf(first, second)));
  EXPECT_EQ(draw(*start({.seed = 5})), first);
  or_throw(session->reset());
  EXPECT_EQ(draw(*session), first);
}

}  // namespace
}  // namespace xg::testing
