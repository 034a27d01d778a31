#include "test/tools/cli/command.h"

#include <algorithm>

namespace xg::tools {
namespace {

TEST_F(Command, WrongUsageExitsWithTwo) {
  for (const Words& words : std::vector<Words>{{"frobnicate"},
                                               {"lower", classifier_},
                                               {"lower", classifier_, "-o", path("x"), "--quantize", "int3"},
                                               {"lower", classifier_, "-o", path("x"), "--skip", "head"},
                                               {"run", classifier_, "-o", path("x"), "--threads", "0"},
                                               {"inspect", classifier_, "--json", "--dot"},
                                               {"bench", decoder_, fixture("prompt.npz"), "--decode", "1"}}) {
    EXPECT_EQ(call(words, 2), "");
    EXPECT_THAT(errors_, HasSubstr("--help"));
  }
  EXPECT_THAT(call({"lower", "--help"}), HasSubstr("--fully-delegated"));
}

TEST_F(Command, ClassifiesTheDemosDigits) {
  call({"run", lowered(classifier_), digits("samples.npz"), "-o", path("new/folder")});
  const std::vector<double> scores = numbers(read_arrays(path("new/folder/samples.npz")).at(0));
  ASSERT_EQ(scores.size(), 100U);
  for (int digit = 0; digit < 10; ++digit) {
    const auto row = scores.begin() + digit * 10;
    EXPECT_EQ(std::max_element(row, row + 10) - row, digit);
  }
}

TEST_F(Command, CarriesStateFromCallToCall) {
  call({"run", lowered(decoder_), fixture("prompt.npz"), fixture("step.npz"), "-o", path("out"), "--threads", "2"});
  EXPECT_EQ(errors_, "note: input 'cache_position' was converted from int32 to int64\n");
  expect_decoder_output(path("out/prompt.npz"), 0);
  expect_decoder_output(path("out/step.npz"), 1);
}

TEST_F(Command, RunsAnExportOnItsSampleInputs) {
  call({"run", decoder_, "-o", path("out")});
  expect_decoder_output(path("out/sample.npz"), 0);
  EXPECT_THAT(refusal({"run", lowered(decoder_), "-o", path("out")}), HasSubstr("no sample inputs"));
}

TEST_F(Command, NeverOverwritesAnInput) {
  const std::string prompt = read_file(fixture("prompt.npz"));
  write_file(path("prompt.npz"), prompt);
  EXPECT_THAT(refusal({"run", decoder_, path("prompt.npz"), "-o", path(".")}), HasSubstr("overwrite"));
  EXPECT_THAT(refusal({"run", decoder_, path("prompt.npz"), fixture("prompt.npz"), "-o", path("out")}),
              HasSubstr("would both be written"));
  EXPECT_EQ(read_file(path("prompt.npz")), prompt);

  write_file(path("model.pt2"), read_file(decoder_));
  EXPECT_THAT(refusal({"lower", path("model.pt2"), "-o", path("./model.pt2")}), HasSubstr("overwrite"));
}

TEST_F(Command, LeavesNothingBehindAfterBadInput) {
  write_file(path("text"), "not a model");
  EXPECT_THAT(refusal({"lower", path("missing"), "-o", path("out")}), HasSubstr(path("missing")));
  EXPECT_THAT(refusal({"lower", path("text"), "-o", path("out")}), HasSubstr(path("text")));
  EXPECT_THAT(refusal({"run", decoder_, fixture("prompt.npz"), path("text"), "-o", path("out")}), HasSubstr(".npz"));
  EXPECT_THAT(refusal({"run", classifier_, fixture("version1.npy"), "-o", path("out")}), HasSubstr("images"));

  Array position = make_array(DType::kI64, {1});
  position.name = "cache_position";
  set_integer(position, 0, 99);
  write_npz(path("beyond.npz"), std::vector{position, read_arrays(fixture("step.npz")).at(1)});
  EXPECT_THAT(refusal({"run", decoder_, fixture("prompt.npz"), path("beyond.npz"), "-o", path("out")}),
              HasSubstr("99"));
  EXPECT_FALSE(exists(path("out/prompt.npz")));
}

TEST_F(Command, InspectsPortsStateAndSteps) {
  const std::string model = lowered(decoder_);
  const json summary = json::parse(call({"inspect", model, "--json"}));
  const json& ids = summary.at("inputs").at(0);
  EXPECT_EQ(ids.at("name"), "input_ids");
  EXPECT_EQ(ids.at("dtype"), "int64");
  EXPECT_EQ(ids.at("shape").at(0), 1);
  EXPECT_EQ(ids.at("max_shape").at(1), 16);
  EXPECT_EQ(summary.at("state").at(0).at("bytes"), 16 * 8 * 4);
  EXPECT_EQ(summary.at("weight_bytes").at("float32"), (12 * 8 + 8 * 12 + 12) * 4);

  const json& steps = summary.at("steps");
  const auto linear = std::ranges::find_if(steps, [](const json& step) { return step.at("kind") == "delegate"; });
  ASSERT_NE(linear, steps.end());
  const json graph = json::parse(call({"inspect", model, "--xnngraph", cat(linear - steps.begin())}));
  EXPECT_EQ(graph.at("xnodes").at(0).at("xnode_union_type"), linear->at("ops").at(0));
  EXPECT_THAT(refusal({"inspect", model, "--xnngraph", "999"}), HasSubstr("no step 999"));
  EXPECT_THAT(call({"inspect", model}), AllOf(HasSubstr("XNNFullyConnected"), HasSubstr("not delegated")));
}

TEST_F(Command, KeepsAModelsNamesAsText) {
  const std::string model = lowered(classifier_);
  rename(model, "network", "\x1b[\"\\\n&\xff");
  const std::string shown = R"(\x1b["\\x0a&)";
  EXPECT_THAT(call({"inspect", model}), AllOf(HasSubstr(shown), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(call({"inspect", model, "--dot"}), HasSubstr(R"(\\x1b[\"\\\\x0a&amp;)"));
  EXPECT_THAT(call({"bench", model, "--seconds", "0", "--profile", "--trace", path("trace.json")}), HasSubstr(shown));
  for (const std::string& text : {call({"inspect", model, "--json"}), read_file(path("trace.json"))}) {
    EXPECT_THAT(json::parse(text).dump(), HasSubstr(R"(\u001b[\"\\\n&)"));
  }
}

TEST_F(Command, BenchReportsEveryFigure) {
  const json result =
      json::parse(call({"bench", classifier_, "--seconds", "0", "--threads", "1", "--json", "--profile"}));
  for (const char* key : {"load_ms", "first_ms", "min_ms", "median_ms", "rss_mb"}) EXPECT_GT(result.at(key), 0) << key;
  EXPECT_EQ(result.at("threads"), 1);
  double shares = 0;
  for (const json& step : result.at("profile").at("run")) shares += step.at("share").get<double>();
  EXPECT_NEAR(shares, 1, 1e-9);
}

TEST_F(Command, BenchTimesADecoder) {
  const json result = json::parse(call({"bench", decoder_, "--prefill", "8", "--decode", "8", "--json"}));
  EXPECT_GT(result.at("prefill_tok_s"), 0);
  EXPECT_GT(result.at("decode_tok_s"), 0);
  EXPECT_EQ(result.at("runs"), 3 * 8);
  EXPECT_THAT(refusal({"bench", decoder_, "--prefill", "8", "--decode", "9"}), HasSubstr("16"));
}

TEST_F(Command, VerifyFindsADamagedWeight) {
  call({"verify", classifier_});
  const std::string model = lowered(classifier_);
  EXPECT_THAT(call({"verify", model}), HasSubstr("checksums match"));
  std::string file = read_file(model);
  file[file.size() / 2] ^= 1;
  write_file(model, file);
  EXPECT_THAT(refusal({"verify", model}), HasSubstr("checksum"));
}

TEST_F(Command, QuantizesWithCalibrationFiles) {
  call({"lower", classifier_, "--quantize", "int8", "--calibrate", digits("samples.npz"), "--quantized-inputs", "-o",
        path("int8.xnng")});
  const json input = json::parse(call({"inspect", path("int8.xnng"), "--json"})).at("inputs").at(0);
  EXPECT_EQ(input.at("dtype"), "int8");
  EXPECT_NEAR(input.at("scale").get<double>(), 1.0 / 255, 1e-4);
  EXPECT_EQ(input.at("zero_point"), -128);
}

}  // namespace
}  // namespace xg::tools
