#include "tasks/text/common/json_tree.h"
#include "tasks/text/template/chat_template.h"
#include "test/tasks/reader_fixtures.h"

namespace xg::text {
namespace {

using testing::HasSubstr;

MarkedText render(std::string_view source, std::string_view variables = "{}") {
  return ChatTemplate(source).render(variables,
                                     R"({"bos_token": "<s>", "eos_token": "</s>", "add_generation_prompt": true})");
}

std::string problem_with(std::string_view source) {
  return refusal_of([&] { render(source); });
}

TEST(ChatTemplate, RendersAsTransformersDoes) {
  const char* given = std::getenv("XG_TEMPLATE_FIXTURES");
  std::ifstream rows(given ? given : XG_TEST_DIR "/tasks/template/rendered.jsonl");
  int count = 0;
  for (std::string line; std::getline(rows, line); ++count) {
    const JsonTree tree(line, Code::kInternal);
    const JsonValue row = tree.root();
    SCOPED_TRACE(given ? cat(row["name"].string(), ", line ", count + 1) : row["template"].string());
    const auto text = catching([&] { return render(row["template"].string(), row["variables"].string()).text; });
    EXPECT_EQ(text.ok(), !row["text"].is_null()) << text.status().message();
    if (text.ok() && !row["text"].is_null()) {
      EXPECT_EQ(*text, row["text"].string());
    }
  }
  EXPECT_GT(count, 0);
}

TEST(ChatTemplate, KnowsAUsersTextHoweverItIsReworked) {
  const auto users_part = [](std::string_view expression) {
    const MarkedText marked = render(cat("{% set m = messages[0] %}{{ bos_token }}{{ ", expression, " }}"),
                                     R"({"messages": [{"role": "user", "content": " é<|x|> ", "o": {"<k>": 1}}]})");
    std::string part;
    for (size_t i = 0; i < marked.text.size(); ++i) part += marked.is_users[i] ? marked.text.substr(i, 1) : "";
    return part;
  };
  EXPECT_EQ(users_part("'<|' + m.role + '|>' + m.content | trim"), "é<|x|>");
  EXPECT_EQ(users_part("m.content.split('|') | join('!') | upper"), " É<X> ");
  EXPECT_EQ(users_part("m.content.replace('x', '<y>')[2:]"), "<||> ");
  EXPECT_EQ(users_part("[m.content, m.o] | tojson"), " é<|x|> <k>");
  EXPECT_EQ(users_part("'{}!'.format([m.content])"), " é<|x|> ");
  EXPECT_TRUE(render("{{ messages[0].role }}", R"({"messages": [{"role": "<|x|>"}]})").is_users[0]);
}

TEST(ChatTemplate, IsBoundedInTimeMemoryAndDepth) {
  const auto repeating = [](std::string_view step, std::string_view after = "") {
    return problem_with(
        cat("{% set n = namespace(x='a') %}{% for i in range(90) %}{% set n.x = ", step, " %}{% endfor %}", after));
  };
  EXPECT_THAT(repeating("n.x ~ n.x"), HasSubstr("too much memory"));
  EXPECT_THAT(repeating("[[n.x]]"), HasSubstr("nests values"));
  EXPECT_THAT(problem_with("{% set s = 'a' * 99999 %}{{ s ~ s in s ~ 'b' ~ s ~ s }}"), HasSubstr("too many steps"));
  EXPECT_THAT(problem_with("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), HasSubstr("too deeply"));
  EXPECT_THAT(problem_with("{{ " + std::string(9999, '(') + std::string(9999, ')') + " }}"), HasSubstr("too deeply"));
  EXPECT_THAT(problem_with("{{ range(100001) }}"), HasSubstr("longer than"));
  EXPECT_THAT(problem_with("{{ 2 ** 64 }}"), HasSubstr("64 bits"));
  EXPECT_EQ(render("{% set n = namespace() %}{% set n.own = [n] %}{{ n.own | length }}").text, "1");
}

TEST(ChatTemplate, NamesTheLineAndTheCause) {
  EXPECT_EQ(problem_with("\n{{ raise_exception('Roles must alternate') }}"),
            "chat template: line 2: Roles must alternate");
  EXPECT_THAT(problem_with("{{ a.b }}"), HasSubstr("'a' is undefined"));
  EXPECT_THAT(problem_with("{{ 1 | wordwrap }}"), HasSubstr("'wordwrap' is not supported"));
  EXPECT_THAT(problem_with("{% include 'a' %}"), HasSubstr("'include'"));
  EXPECT_THAT(problem_with("{{ ''.__class__.__mro__ }}"), HasSubstr("'__class__' is undefined"));
}

}  // namespace
}  // namespace xg::text
