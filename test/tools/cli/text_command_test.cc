#include "lowering/attachments.h"
#include "test/tools/cli/command.h"

namespace xg::tools {
namespace {

TEST_F(Command, LowersAndRunsSeveralMethods) {
  const std::string model = path("memory.xnng");
  call({"lower", "remember=" + fixture("remember.pt2"), "recall=" + fixture("recall.pt2"), "-o", model});
  std::vector<Array> arrays = read_arrays(fixture("memory.npz"));
  arrays[1].name = "x";
  write_npz(path("rows.npz"), std::span(arrays).first(1));
  write_npz(path("a=b.npz"), std::span(arrays).subspan(1, 1));
  call({"run", model, "remember=" + path("rows.npz"), "recall=" + path("a=b.npz"), "-o", path("out")});
  EXPECT_THAT(numbers(read_arrays(path("out/a=b.npz")).at(0)),
              testing::Pointwise(testing::DoubleNear(1e-5), numbers(arrays[3])));

  EXPECT_THAT(refusal({"run", model, path("a=b.npz"), "-o", path("out")}), HasSubstr("(remember, recall)"));
  EXPECT_THAT(refusal({"run", model, "forget=" + path("rows.npz"), "-o", path("out")}),
              HasSubstr("no method \"forget\""));
  EXPECT_EQ(json::parse(call({"inspect", model, "--method", "recall", "--json"}))["inputs"][0]["shape"], json({1, 32}));
  call({"lower", fixture("remember.pt2"), fixture("recall.pt2"), "-o", model}, 2);
}

TEST_F(Command, AnArchiveOfSeveralProgramsGivesAMethodForEach) {
  const std::string model = lowered(XG_TEST_DIR "/tools/fixtures/two_programs.pt2");
  EXPECT_EQ(json::parse(call({"inspect", model, "--json"}))["methods"], json({"model", "postprocess"}));
}

TEST_F(Command, VerifyReplaysTheStoredCalls) {
  EXPECT_THAT(call({"verify", language_model_}), HasSubstr("3 stored calls it matches its source"));

  const auto replayed = [&](const char* answer, int status) {
    write_npz(path("wanted.npz"), std::vector{read_arrays(fixture("want.npz")).at(answer[0] == 'p' ? 0 : 1)});
    const std::string inputs = read_file(fixture("prompt.npz"));
    const std::string outputs = read_file(path("wanted.npz"));
    const std::string list = R"({"calls": [{"method": "forward", "inputs": "in", "outputs": "out"}], "least_db": 60})";
    const auto bytes = [](const std::string& text) { return std::as_bytes(std::span(text)); };
    attach(lowered(decoder_), path("with.xnng"),
           {{{"in", bytes(inputs)}, {"out", bytes(outputs)}, {"replay.json", bytes(list)}}});
    call({"verify", path("with.xnng")}, status);
  };
  replayed("prompt", 0);
  replayed("step", 1);
  EXPECT_THAT(errors_, HasSubstr("departs from its source"));
}

TEST_F(Command, TokenizesLineByLine) {
  input_ = "\xEF\xBB\xBF\"a<|end|>\"\r\n\"\"\n";
  EXPECT_EQ(call({"tokenize", language_model_}), "[68,1]\n[]\n");
  input_ = "[68, 1]\n[-1]\n";
  EXPECT_EQ(call({"tokenize", language_model_, "--decode"}, 1), "\"a<|end|>\"\n");
  EXPECT_THAT(errors_, HasSubstr("line 2"));
}

TEST_F(Command, GeneratesFromAPromptOrFromMessages) {
  const json answer = json::parse(call({"generate", language_model_, "Hi", "--max-tokens", "6", "--json"}));
  EXPECT_EQ(answer["tokens"].size(), 6U);
  write_file(path("messages.json"), "\xEF\xBB\xBF[{\"role\": \"user\", \"content\": \"Hi\"}]\r\n");
  EXPECT_EQ(call({"generate", language_model_, "--messages", path("messages.json"), "--max-tokens", "6"}),
            answer["text"].get<std::string>() + '\n');
  call({"generate", language_model_}, 2);
  call({"generate", language_model_, "Hi", "--top-k", "1.5"}, 2);
}

TEST_F(Command, AChatIsResumedFromItsFile) {
  input_ = "one\ntwo\n";
  const std::string whole = call({"chat", language_model_, "--max-tokens", "5"});
  std::string parts;
  for (const char* message : {"one", "two"}) {
    input_ = message;
    parts += call({"chat", language_model_, "--max-tokens", "5", "--save", path("saved")});
  }
  EXPECT_EQ(parts, whole);
  write_file(path("notes"), "precious");
  EXPECT_THAT(refusal({"chat", language_model_, "--save", path("notes")}), HasSubstr("not a saved conversation"));
  EXPECT_EQ(read_file(path("notes")), "precious");
}

}  // namespace
}  // namespace xg::tools
