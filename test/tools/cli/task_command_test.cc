#include "test/tools/cli/command.h"

namespace xg::tools {
namespace {

std::string task_fixture(const std::string& name) { return XG_TEST_DIR "/tasks/fixtures/" + name; }
json task_answers(const char* job) { return json::parse(read_file(task_fixture("answers.json"))).at(job); }

TEST_F(Command, EveryTaskCarriesItsCheck) {
  for (const char* name : {"t5", "bart", "whisper", "ctc", "embedder", "classifier"}) {
    EXPECT_THAT(call({"verify", task_fixture(cat(name, ".xnng"))}), HasSubstr("matches its source")) << name;
  }
}

TEST_F(Command, Transcribes) {
  const std::string wanted = task_answers("ctc");
  EXPECT_EQ(call({"transcribe", task_fixture("ctc.xnng"), task_fixture("sound.wav")}), wanted + '\n');
  const json heard =
      json::parse(call({"transcribe", task_fixture("whisper.xnng"), task_fixture("sound.wav"), "--json"}));
  EXPECT_EQ(heard["segments"][1]["text"], task_answers("whisper")["long"][1][2]);
  EXPECT_GT(heard["compute_s"], 0);
  EXPECT_THAT(refusal({"transcribe", lowered(classifier_), task_fixture("sound.wav")}), HasSubstr("xnngraph-export"));
}

TEST_F(Command, EmbedsLineByLine) {
  const Words embed = {"embed", task_fixture("embedder.xnng")};
  input_ = "Hi\n\nOne that is far too long\n";
  const std::string clean = call(embed);
  EXPECT_EQ(std::ranges::count(clean, '\n'), 3);
  EXPECT_NEAR(json::parse(clean.substr(0, clean.find('\n')))[0], task_answers("embedder")[4][1][0], 1e-5);
  EXPECT_THAT(errors_, HasSubstr("line 3 was truncated"));
  input_ = "\xEF\xBB\xBFHi\r\n\r\nOne that is far too long";
  EXPECT_EQ(call(embed), clean);
  input_ = "Hi\ncaf\xE9\n";
  EXPECT_THAT(refusal(embed), HasSubstr("line 2 is not UTF-8"));
}

TEST_F(Command, Classifies) {
  const json labels = json::parse(
      call({"classify", task_fixture("classifier.xnng"), task_fixture("grey.png"), "--top", "2", "--json"}));
  EXPECT_EQ(labels.size(), 2U);
  EXPECT_EQ(labels[1]["label"], task_answers("classifier")["grey.png"][1]["label"]);
}

}  // namespace
}  // namespace xg::tools
