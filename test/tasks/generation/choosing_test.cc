#include <gmock/gmock.h>

#include <cmath>

#include "base/error.h"
#include "tasks/text/generation/lookup.h"
#include "tasks/text/generation/sampler.h"
#include "tasks/text/generation/stop_strings.h"

namespace xg::text {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

xnng_generate_options sampling(double temperature, double top_k = 0, double top_p = 1, double min_p = 0) {
  return {.temperature = {true, temperature},
          .top_k = {true, top_k},
          .top_p = {true, top_p},
          .min_p = {true, min_p},
          .repetition_penalty = {true, 1},
          .seed = {true, 7}};
}

void expect_shares(const xnng_generate_options& options, const std::vector<double>& wanted) {
  constexpr int kDraws = 10000;
  Sampler sampler(options, {});
  std::vector<double> shares(5);
  for (int i = 0; i < kDraws; ++i) {
    std::vector<float> logits = {std::log(0.1F), std::log(0.4F), -INFINITY, std::log(0.3F), std::log(0.2F)};
    shares[sampler.choose(logits)] += 1.0 / kDraws;
  }
  EXPECT_THAT(shares, Pointwise(DoubleNear(0.02), wanted)) << "seed " << options.seed.value;
}

TEST(Sampler, DrawsWhatEachSettingLeaves) {
  expect_shares(sampling(0), {0, 1, 0, 0, 0});
  expect_shares(sampling(1), {0.1, 0.4, 0, 0.3, 0.2});
  expect_shares(sampling(0.5), {1.0 / 30, 16.0 / 30, 0, 9.0 / 30, 4.0 / 30});
  expect_shares(sampling(1, 2), {0, 4.0 / 7, 0, 3.0 / 7, 0});
  expect_shares(sampling(1, 0, 0.75), {0, 4.0 / 9, 0, 3.0 / 9, 2.0 / 9});
  expect_shares(sampling(1, 3, 0.75), {0, 4.0 / 7, 0, 3.0 / 7, 0});
  expect_shares(sampling(1, 0, 0), {0, 1, 0, 0, 0});
  expect_shares(sampling(1, 0, 1, 0.6), {0, 4.0 / 7, 0, 3.0 / 7, 0});
}

TEST(Sampler, PenalizesThePromptAndItsOwnChoicesOnce) {
  xnng_generate_options options = sampling(0);
  options.repetition_penalty.value = 2;
  Sampler sampler(options, std::vector<int32_t>{0, 0, 3});
  std::vector<int32_t> choices;
  for (int i = 0; i < 3; ++i) {
    std::vector<float> logits = {4, 3, 2.5, -1};
    choices.push_back(sampler.choose(logits));
    EXPECT_EQ(logits[3], -2);
  }
  EXPECT_THAT(choices, ElementsAre(1, 2, 0));
}

TEST(Sampler, ChoosesNoTokenFromNan) {
  std::vector<float> logits = {1, 2, NAN, 0};
  EXPECT_THROW(Sampler(sampling(0), {}).choose(logits), Error);
}

TEST(Lookup, GuessesWhatFollowedTheLongestMatchAndLearnsFromMisses) {
  const std::vector<int32_t> text = {9, 1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 8, 9, 1, 2, 3};
  Lookup lookup;
  EXPECT_THAT(lookup.guess(text, 2), ElementsAre(4, 5));
  EXPECT_THAT(lookup.guess(std::span(text).first(10), 2), ElementsAre());
  lookup.learn(2, 0);
  lookup.learn(2, 0);
  EXPECT_THAT(lookup.guess(text, 2), ElementsAre());
}

TEST(StopStrings, HoldBackOnlyWhatMayBeginOne) {
  StopStrings stop({"END", "\n\n"});
  EXPECT_EQ(stop.push("aE"), "a");
  EXPECT_EQ(stop.push("Nx\n"), "ENx");
  EXPECT_EQ(stop.push("EE"), "\nE");
  EXPECT_FALSE(stop.has_stopped());
  EXPECT_EQ(stop.push("NDless"), "");
  EXPECT_TRUE(stop.has_stopped());
  EXPECT_EQ(stop.finish(), "");
}

}  // namespace
}  // namespace xg::text
