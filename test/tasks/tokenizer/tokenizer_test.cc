#include "tasks/text/tokenizer/tokenizer.h"

#include <random>

#include "tasks/text/common/unicode.h"
#include "test/tasks/reader_fixtures.h"

namespace xg::text {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kTokenizerKinds[] = {"byte_level", "split_bytes",   "byte_fallback", "metaspace_first",
                                                "unigram",    "unigram_bytes", "word_piece",    "affixes"};

MarkedText all_users(const std::string& text) { return {text, std::vector<bool>(text.size(), true)}; }

void check_answers(std::filesystem::path path) {
  std::ifstream answers(path);
  const Tokenizer tokenizer(read_fixture(path.replace_extension(".json")));
  for (std::string line; std::getline(answers, line);) {
    SCOPED_TRACE(cat(path.filename().string(), ": ", line));
    const JsonTree tree(line, Code::kInternal);
    const JsonValue row = tree.root();
    std::vector<int32_t> ids;
    for (const JsonValue id : row["ids"]) ids.push_back(id.integer());
    if (row["text"].is_null()) {
      EXPECT_EQ(tokenizer.decode(ids, true), row["plain"].string());
    } else {
      EXPECT_EQ(tokenizer.encode({std::string(row["text"].string())}, true), ids);
    }
    EXPECT_EQ(tokenizer.decode(ids, false), row["decoded"].string());
  }
}

TEST(Tokenizer, AgreesWithTheWheel) {
  const char* given = std::getenv("XG_TOKENIZER_FIXTURES");
  int count = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(given ? given : XG_TEST_DIR "/tasks/tokenizer/fixtures")) {
    if (file.path().extension() != ".answers") continue;
    check_answers(file.path());
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Tokenizer, ReadsNoSpecialTokenFromAUser) {
  for (const std::string_view kind : kTokenizerKinds) {
    SCOPED_TRACE(kind);
    const Tokenizer tokenizer(tokenizer_fixture(kind));
    const int32_t end = *tokenizer.find("</s>");
    MarkedText text{"a</s>b", std::vector<bool>(6)};
    text.is_users[0] = text.is_users[5] = true;
    EXPECT_THAT(tokenizer.encode_whole(text, false), Contains(end));
    text.is_users[4] = true;
    EXPECT_THAT(tokenizer.encode_whole(text, false), Not(Contains(end)));
    EXPECT_THAT(tokenizer.encode_whole(all_users("<tool>"), false), Contains(*tokenizer.find("<tool>")));
  }
}

TEST(Tokenizer, BarsASpecialTokenThatIsNormalizedOrMerged) {
  const Tokenizer tokenizer(R"({"normalizer": {"type": "NFKC"},
    "added_tokens": [{"content": "<>", "special": true, "normalized": true, "single_word": false, "lstrip": false,
                      "rstrip": false}],
    "model": {"vocab": {"<": 0, ">": 1, "<>": 2}, "merges": ["< >"], "ignore_merges": true}})");
  EXPECT_EQ(tokenizer.encode({"＜＞"}, false), std::vector<int32_t>{2});
  EXPECT_EQ(tokenizer.encode(all_users("＜＞"), false), (std::vector<int32_t>{0, 1}));
}

TEST(Tokenizer, StreamsWhatDecodeAdds) {
  const unsigned seed = std::random_device()();
  SCOPED_TRACE(cat("seed ", seed));
  std::mt19937 random(seed);
  for (const std::string_view kind : kTokenizerKinds) {
    const Tokenizer tokenizer(tokenizer_fixture(kind));
    for (int round = 0; round < 200; ++round) {
      std::vector<int32_t> ids = tokenizer.encode_whole({round % 2 ? "the 語 then" : ""}, true);
      std::string text = tokenizer.decode(ids, true);
      StreamDecoder stream(tokenizer, ids);
      for (int i = 0; i < 8; ++i) {
        ids.push_back(random() % (tokenizer.size() + 1));
        const std::string piece = stream.push(ids.back());
        ASSERT_TRUE(is_valid_utf8(piece)) << kind;
        text += piece;
      }
      ASSERT_EQ(text + stream.finish(), tokenizer.decode(ids, true)) << kind;
    }
  }
}

TEST(Tokenizer, StreamsNoByteOfTheContext) {
  const Tokenizer tokenizer(tokenizer_fixture("byte_fallback"));
  StreamDecoder stream(tokenizer, tokenizer.encode({"語"}, true));
  EXPECT_EQ(stream.push(*tokenizer.find("▁")), " ");
}

TEST(Tokenizer, GivesTheBytesOfEachToken) {
  for (const std::string_view kind : {"split_bytes", "unigram_bytes"}) {
    const Tokenizer tokenizer(tokenizer_fixture(kind));
    std::string text;
    for (const int32_t id : tokenizer.encode({" the 語</s>\n"}, true)) text += tokenizer.bytes_of(id);
    EXPECT_EQ(text, " the 語\n");
    EXPECT_EQ(tokenizer.bytes_of(-1), "");
  }
}

TEST(Tokenizer, EncodesLongRunsWhole) {
  const Tokenizer tokenizer(tokenizer_fixture("split_bytes"));
  for (const char letter : {'a', ' '}) {
    const std::string text(200'000, letter);
    EXPECT_TRUE(tokenizer.decode(tokenizer.encode({text}, false), false) == text);
  }
  EXPECT_EQ(Tokenizer(tokenizer_fixture("word_piece")).encode_whole({std::string(99, '.')}, true).size(), 101u);
}

TEST(Tokenizer, RefusesByName) {
  const std::string_view cases[][2] = {
      {R"("normalizer": {"type": "Odd"})", "normalizer \"Odd\""},
      {R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAA"})", "cut short"},
      {R"("normalizer": {"type": "Replace", "pattern": {"Regex": "[a&&b]"}, "content": ""})", "&&"},
      {R"("normalizer": {"type": "Replace", "pattern": {"Regex": "(a|aa)+$"}, "content": ""})", "match limit"},
      {R"("pre_tokenizer": {"type": "UnicodeScripts"})", "UnicodeScripts"},
      {R"("pre_tokenizer": {"type": "Digits"})", "\"individual_digits\" is missing"},
      {R"("decoder": {"type": "CTC"})", "CTC"},
      {R"("model": {"type": "WordLevel", "vocab": {"a": 0}})", "WordLevel"},
      {R"("model": {"vocab": {"a": 0}, "merges": [], "dropout": 0.1})", "dropout"},
      {R"("model": {"vocab": {"a": 0}, "merges": ["a a"]})", "not in the vocabulary"},
      {R"("model": {"vocab": {"a": -1}, "merges": []})", "must be from 0"},
      {"]", "not valid JSON"}};
  const std::string text = cat(std::string(60, 'a'), 'b');
  for (const auto& [part, cause] : cases) {
    const std::string json = cat(R"({"model": {"vocab": {"a": 0}, "merges": []}, )", part, "}");
    EXPECT_THAT(refusal_of([&] { Tokenizer(json).encode({text}, true); }), HasSubstr(cause));
  }
  EXPECT_THAT(refusal_of([] { Tokenizer(tokenizer_fixture("unigram")).encode({"ab\xED\xA0\x80"}, true); }),
              HasSubstr("not valid UTF-8 at byte 2"));
}

}  // namespace
}  // namespace xg::text
