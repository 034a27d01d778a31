#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <xnngraph/text.hpp>

namespace xg::text {
namespace {

using ::testing::HasSubstr;
using xnngraph::Generator;

constexpr const char* kQuestion = "Why is the sky blue?";
constexpr size_t kContext = 96;

std::string model_fixture(const std::string& name) { return XG_TEST_DIR "/tasks/generation/fixtures/" + name; }

Generator open_generator(const std::string& name, size_t threads = 1) {
  return Generator::create(xnngraph::Model::open(model_fixture(name + ".xnng")).value(), {threads}).value();
}

class EveryCache : public ::testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Generation, EveryCache, ::testing::Values("float", "window", "recurrent"));

TEST_P(EveryCache, GreedyTokensAreThoseOfTransformers) {
  const auto wanted =
      nlohmann::json::parse(std::ifstream(model_fixture("greedy.json")))[GetParam()].get<std::vector<int32_t>>();
  Generator generator = open_generator(GetParam());
  for (const bool no_speculation : {false, true}) {
    std::string streamed;
    const auto stream = [&](std::string_view piece) { streamed += piece; };
    const auto answer =
        generator.generate(kQuestion, {.max_tokens = 40, .no_speculation = no_speculation}, stream).value();
    EXPECT_EQ(answer.tokens, wanted);
    EXPECT_EQ(answer.text, streamed);
    EXPECT_EQ(answer.stop, "max_tokens");
    EXPECT_EQ(answer.reused_tokens > 20, no_speculation) << "the second time, the prompt is known";
  }
}

TEST_P(EveryCache, TheNextTurnAndAnEditedOneCostOnlyWhatIsNew) {
  Generator generator = open_generator(GetParam());
  const auto first = generator.chat("Hello", {.max_tokens = 8}).value();
  const std::string before = generator.conversation().value();
  EXPECT_EQ(generator.chat("And then?", {.max_tokens = 8}).value().reused_tokens, first.prompt_tokens + 7);

  Generator fresh = open_generator(GetParam());
  for (Generator* each : {&generator, &fresh}) ASSERT_TRUE(each->set_conversation(before).ok());
  const auto edited = generator.chat("And why?", {.max_tokens = 8}).value();
  EXPECT_GE(edited.reused_tokens, first.prompt_tokens - 8);
  EXPECT_EQ(edited.tokens, fresh.chat("And why?", {.max_tokens = 8}).value().tokens);
}

TEST_P(EveryCache, AConversationIsResumedOnlyByItsModel) {
  Generator generator = open_generator(GetParam());
  const auto first = generator.chat("Hello", {.max_tokens = 8}).value();
  std::string saved = generator.save().value();
  Generator resumed = open_generator(GetParam());
  ASSERT_TRUE(resumed.restore(saved).ok());
  const auto second = resumed.chat("More", {.max_tokens = 8}).value();
  EXPECT_GT(second.reused_tokens, first.prompt_tokens);
  EXPECT_EQ(second.tokens, generator.chat("More", {.max_tokens = 8}).value().tokens);

  EXPECT_THAT(open_generator("int8").restore(saved).message(), HasSubstr("another model"));
  EXPECT_THAT(resumed.restore(saved.substr(0, saved.size() - 1)).message(), HasSubstr("damaged"));
  saved[saved.size() / 2] ^= 1;
  EXPECT_THAT(resumed.restore(saved).message(), HasSubstr("damaged"));
  EXPECT_EQ(resumed.conversation().value(), generator.conversation().value());
}

TEST(Generation, WhatIsSavedHoldsNothingOfAnEarlierConversation) {
  Generator used = open_generator("float");
  Generator fresh = open_generator("float");
  ASSERT_TRUE(used.generate("My password is a long and secret one", {.max_tokens = 20}).ok());
  for (Generator* each : {&used, &fresh}) ASSERT_TRUE(each->generate("Hi", {.max_tokens = 2}).ok());
  EXPECT_TRUE(used.save().value() == fresh.save().value());
}

// The logits of every eighth token of a text, which is fed `length` tokens at a time.
std::vector<float> logits_by(const std::string& name, int64_t length, size_t threads) {
  const auto model = xnngraph::Model::open(model_fixture(name + ".xnng")).value();
  auto session = xnngraph::Session::create(model, {threads}).value();
  std::vector<float> all;
  for (int64_t start = 0, count = 0; start < 90; start += count) {
    count = std::min({length, 90 - start, model.input(0)->max_shape[1]});
    std::vector<int64_t> ids, positions, rows;
    for (int64_t at = start; at < start + count; ++at) {
      ids.push_back(at * at % 97);
      positions.push_back(at);
      if (at % 8 == 0 || rows.empty()) rows.push_back(at - start);
    }
    using xnngraph::Tensor;
    const auto outputs =
        session.run({Tensor(ids, {1, count}), Tensor(positions, {count}), Tensor(rows, {std::ssize(rows)})}).value();
    const std::span<const float> logits = outputs[0].values<float>().value();
    const std::span<const float> kept = logits.subspan(start % 8 == 0 ? 0 : logits.size() / rows.size());
    all.insert(all.end(), kept.begin(), kept.end());
  }
  return all;
}

TEST(Generation, LogitsHaveTheSameBitsHoweverTheTextIsCut) {
  for (const char* name : {"float", "int8", "int4", "window"}) {
    const std::vector<float> wanted = logits_by(name, 1, 1);
    for (const int64_t length : {2, 3, 7, 16, 33, 90}) {
      EXPECT_TRUE(logits_by(name, length, 1 + length % 3) == wanted) << name << ", " << length << " at a time";
    }
  }
}

TEST(Generation, SpeculationChangesNoSampledAnswer) {
  const char* const repetitive = "abcabcabcabcabcabcabc";
  for (const char* name : {"float", "int4", "window"}) {
    Generator generator = open_generator(name, 2);
    for (const double seed : {1, 2, 3}) {
      xnngraph::GenerateOptions options = {.temperature = 0.2, .top_k = 2, .seed = seed};
      const auto guessed = generator.generate(XNNG_PROMPT_RAW, repetitive, options).value();
      options.no_speculation = true;
      EXPECT_EQ(guessed.tokens, generator.generate(XNNG_PROMPT_RAW, repetitive, options).value().tokens) << name;
      EXPECT_EQ(guessed.stop, "context_full");
      EXPECT_EQ(guessed.prompt_tokens + guessed.tokens.size(), kContext + 1);
    }
  }
}

TEST(Generation, OnlyARawPromptSpellsControlTokens) {
  Generator generator = open_generator("float");
  const auto count = [&](xnng_prompt kind, const char* text) {
    return generator.generate(kind, text, {.max_tokens = 0}).value().prompt_tokens;
  };
  EXPECT_EQ(count(XNNG_PROMPT_USER, "<|end|>"), count(XNNG_PROMPT_USER, "1234567"));
  EXPECT_EQ(count(XNNG_PROMPT_USER, "{{ 1 }}"), count(XNNG_PROMPT_USER, "1234567"));
  EXPECT_EQ(count(XNNG_PROMPT_RAW, "<|end|>"), 1U);
}

TEST(Generation, StopsAtAStringOrWhenCancelled) {
  Generator generator = open_generator("float");
  const std::string whole = generator.generate(kQuestion, {.max_tokens = 30}).value().text;
  const std::string stop = whole.substr(12, 3);
  const auto stopped = generator.generate(kQuestion, {.stop = {stop}}).value();
  EXPECT_EQ(stopped.text, whole.substr(0, whole.find(stop)));
  EXPECT_EQ(stopped.stop, "stop_string");

  const auto cancelled = generator.generate(kQuestion, {}, [&](std::string_view) { generator.cancel(); }).value();
  EXPECT_EQ(cancelled.stop, "cancelled");
  EXPECT_EQ(cancelled.text, whole.substr(0, 1));
  EXPECT_EQ(generator.generate(kQuestion, {.max_tokens = 30}).value().text, whole);
}

TEST(Generation, AChatDropsItsOldestTurnsButNotItsSystemMessage) {
  Generator generator = open_generator("float");
  ASSERT_TRUE(generator.set_conversation(R"([{"role": "system", "content": "Be"}])").ok());
  size_t dropped = 0;
  for (const char* message : {"one", "two", "three", "four"})
    dropped += generator.chat(message, {.max_tokens = 4}).value().dropped_messages;
  const auto messages = nlohmann::json::parse(generator.conversation().value())["messages"];
  EXPECT_GT(dropped, 0U);
  EXPECT_EQ(messages.size(), 9 - dropped);
  EXPECT_EQ(messages[0]["content"], "Be");

  EXPECT_THAT(generator.chat(std::string(kContext, 'x')).status().message(), HasSubstr("context holds 96"));
  EXPECT_EQ(nlohmann::json::parse(generator.conversation().value())["messages"], messages);
}

TEST(Generation, NamesWhatIsWrong) {
  Generator generator = open_generator("float");
  const auto problem = [&](xnng_prompt kind, const char* text, const xnngraph::GenerateOptions& options = {}) {
    return generator.generate(kind, text, options).status().message();
  };
  EXPECT_THAT(problem(XNNG_PROMPT_USER, "Hi", {.top_p = 2}), HasSubstr("top_p must be a number from 0 to 1"));
  EXPECT_THAT(problem(XNNG_PROMPT_USER, "Hi", {.temperature = NAN}), HasSubstr("temperature"));
  EXPECT_THAT(problem(XNNG_PROMPT_USER, "\xFF"), HasSubstr("UTF-8"));
  EXPECT_THAT(problem(XNNG_PROMPT_RAW, ""), HasSubstr("empty"));
  EXPECT_THAT(problem(XNNG_PROMPT_MESSAGES, R"([{"text": "Hi"}])"), HasSubstr("message 1 must"));
  EXPECT_THAT(problem(XNNG_PROMPT_MESSAGES, "[{"), HasSubstr("not JSON"));
  const auto plain = xnngraph::Model::open(XG_TEST_DIR "/golden/decoder.xnng").value();
  EXPECT_THAT(Generator::create(plain).status().message(), HasSubstr("xnngraph-export"));
}

}  // namespace
}  // namespace xg::text
