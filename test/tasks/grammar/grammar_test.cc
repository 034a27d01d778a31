#include "tasks/text/grammar/grammar.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "test/tasks/reader_fixtures.h"

#ifdef XG_JSON_SCHEMA

namespace xg::text {
namespace {

using testing::HasSubstr;

class JsonSchema : public testing::Test {
 protected:
  // What a model of random logits writes.
  nlohmann::json written(std::string_view schema, unsigned seed) {
    std::mt19937 random(seed);
    Grammar grammar = compiler_.compile(schema);
    std::vector<int32_t> ids;
    for (std::vector<float> logits(tokenizer_.size());;) {
      for (float& logit : logits) logit = static_cast<float>(random() % 100000);
      if (!grammar.mask(logits)) break;
      ids.push_back(static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin()));
      if (ids.back() == stop_ids_[0]) break;
      grammar.accept(ids.back());
    }
    return nlohmann::json::parse(tokenizer_.decode(ids, true));
  }
  std::string problem_with(std::string_view schema) {
    return refusal_of([&] { compiler_.compile(schema); });
  }

  const Tokenizer tokenizer_{tokenizer_fixture("byte_level")};
  const std::vector<int32_t> stop_ids_{*tokenizer_.find("</s>")};
  GrammarCompiler compiler_{tokenizer_, tokenizer_.size(), stop_ids_};
};

TEST_F(JsonSchema, WhateverAModelWritesIsValid) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    const nlohmann::json value = written(R"({"required": ["age", "tags", "extra"], "properties": {
        "age": {"type": "integer", "minimum": 3, "maximum": 12},
        "tags": {"items": {"$ref": "#/$defs/tag"}, "minItems": 1, "maxItems": 2}},
        "additionalProperties": {"type": "null"}, "maxProperties": 3, "$defs": {"tag": {"maxLength": 2}}})",
                                         seed);
    EXPECT_THAT(value.at("age").get<int>(), testing::AllOf(testing::Ge(3), testing::Le(12)));
    EXPECT_THAT(value.at("tags").size(), testing::AnyOf(1, 2));
    EXPECT_LE(value.at("tags")[0].get<std::string>().size(), 8U);
    EXPECT_TRUE(value.at("extra").is_null());
  }
}

TEST_F(JsonSchema, ListedValuesHaveTheTypeAndPatternsStayInTheirString) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    EXPECT_EQ(written(R"({"type": "integer", "enum": ["a", 1.5, 2, null]})", seed), 2);
    EXPECT_THAT(written(R"({"pattern": "^[!-#]{4}$"})", seed).get<std::string>(),
                testing::AllOf(testing::SizeIs(4), testing::Each(testing::AnyOf('!', '#'))));
  }
}

TEST_F(JsonSchema, RefusesWhatItCannotEnforce) {
  EXPECT_THAT(problem_with(R"({"pattern": "^a\"$"})"), HasSubstr("may match a quote"));
  EXPECT_THAT(problem_with(R"({"pattern": "^[^é]+$"})"), HasSubstr("may match a quote"));
  EXPECT_THAT(problem_with(R"({"type": "string", "const": 1})"), HasSubstr("has the \"type\""));
  EXPECT_THAT(problem_with(R"({"minProperties": 2})"), HasSubstr("\"minProperties\" cannot be enforced"));
  EXPECT_THAT(problem_with(R"({"properties": {}, "patternProperties": {"a": {}}})"),
              HasSubstr("\"patternProperties\""));
  EXPECT_THAT(problem_with(R"({"items": {"not": {}}})"), HasSubstr("\"not\" cannot be enforced"));
  EXPECT_THAT(problem_with(R"({"anyOf": [{}], "minimum": 1})"), HasSubstr("\"minimum\" cannot be enforced beside"));
  EXPECT_THAT(problem_with(R"({"pattern": "a+", "maxLength": 2})"), HasSubstr("\"maxLength\" cannot be enforced"));
  for (int again = 0; again < 2; ++again) {
    EXPECT_THAT(problem_with(R"({"type": "number", "multipleOf": 0.5})"), HasSubstr("multipleOf"));
  }
  EXPECT_THAT(problem_with(R"({"$ref": "other.json"})"), HasSubstr("cannot be enforced"));
  EXPECT_THAT(problem_with(R"({"type": "text"})"), HasSubstr("type \"text\""));
  EXPECT_THAT(problem_with(R"({"type": "object",})"), HasSubstr("not JSON"));
}

}  // namespace
}  // namespace xg::text

#endif
