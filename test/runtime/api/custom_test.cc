#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <xnngraph/xnngraph.hpp>

namespace xg::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kCustomModel = XG_TEST_DIR "/golden/custom/keep_above.xnng";

template <typename T>
std::span<const T> argument_of(const xnng_custom_call* call, size_t index) {
  return {static_cast<const T*>(call->arguments[index].data), call->arguments[index].bytes / sizeof(T)};
}

auto is_kept_by(const xnng_custom_call* call) {
  return [least = argument_of<double>(call, 1)[0]](float x) { return x > least; };
}

const char* keep_above_shapes(const xnng_custom_call* call) {
  EXPECT_THAT(std::span(call->argument_names, call->argument_count),
              ElementsAre(std::string("x"), std::string("least"), std::string("label"), std::string("repeats")));
  call->results[0].shape[0] = std::ranges::count_if(argument_of<float>(call, 0), is_kept_by(call));
  call->results[1].shape[0] = call->arguments[0].shape[0] + *static_cast<const int*>(call->user_data);
  return nullptr;
}

const char* keep_above(const xnng_custom_call* call) {
  const std::span<const float> x = argument_of<float>(call, 0);
  if (x[0] < 0) return "it starts below zero";
  const std::span<const int64_t> repeats = argument_of<int64_t>(call, 3);
  const auto shift = static_cast<float>(std::accumulate(repeats.begin(), repeats.end(), call->arguments[2].shape[0]));
  std::ranges::copy_if(x, static_cast<float*>(call->results[0].data), is_kept_by(call));
  std::ranges::transform(x, static_cast<float*>(call->results[1].data), [&](float value) { return value + shift; });
  return nullptr;
}

class CustomOperator : public ::testing::Test {
 protected:
  xnngraph::Result<std::vector<xnngraph::Tensor>> run(const std::vector<float>& x) {
    return session_.run({xnngraph::Tensor(x, {3})});
  }
  void misstate_size() { size_error_ = 1; }

 private:
  int size_error_ = 0;
  xnngraph::CustomOperator provided_ = {"acme::keep_above", keep_above_shapes, keep_above, &size_error_};
  xnngraph::Session session_ =
      xnngraph::Session::create(xnngraph::Model::open(kCustomModel, {.custom_operators = {&provided_, 1}}).value())
          .value();
};

TEST_F(CustomOperator, TakesEveryArgumentAndDecidesASize) {
  const std::vector<xnngraph::Tensor> outputs = run({0.25, 1, 2}).value();
  EXPECT_THAT(outputs[0].values<float>().value(), ElementsAre(2, 4));
  EXPECT_THAT(outputs[1].values<float>().value(), ElementsAre(6.25, 7, 8));
  EXPECT_THAT(run({0, 0, 0}).value()[0].shape(), ElementsAre(0));
}

TEST_F(CustomOperator, ItsErrorFailsTheRun) {
  EXPECT_THAT(run({-1, 1, 2}).status().message(), HasSubstr("acme::keep_above: it starts below zero"));
}

TEST_F(CustomOperator, AShapeThatTheModelDoesNotExpectFailsTheRun) {
  misstate_size();
  EXPECT_THAT(run({1, 1, 2}).status().message(), HasSubstr("has shape [4], but the model expects [3]"));
}

TEST_F(CustomOperator, AModelThatLacksOneSaysSoWhenOpened) {
  const xnngraph::Status status = xnngraph::Model::open(kCustomModel).status();
  EXPECT_EQ(status.code(), XNNG_UNSUPPORTED);
  EXPECT_THAT(status.message(), HasSubstr("needs the custom operator \"acme::keep_above\""));
}

}  // namespace
}  // namespace xg::test
