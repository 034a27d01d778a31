// Each task on a tiny model, against transformers' answers.

#include <cmath>
#include <nlohmann/json.hpp>
#include <xnngraph/audio.hpp>
#include <xnngraph/image.hpp>
#include <xnngraph/text.hpp>

#include "test/tasks/reader_fixtures.h"

namespace xnngraph {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr uint32_t kRate = 4000;

std::string fixture(const std::string& name) { return XG_TEST_DIR "/tasks/fixtures/" + name; }
std::string contents(const std::string& name) { return xg::text::read_fixture(fixture(name)); }
json answers(const char* job) { return json::parse(contents("answers.json")).at(job); }

template <typename Task>
Result<Task> open_task(const std::string& name) {
  return Task::create(Model::open(fixture(name + ".xnng")).value(), {2});
}

std::vector<float> sound() {
  const std::string bytes = contents("sound.wav").substr(44);
  std::vector<float> samples;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    samples.push_back(static_cast<float>(static_cast<int8_t>(bytes[at + 1]) * 256 + (bytes[at] & 255)) / 32768);
  }
  return samples;
}

void expect_segments(const Transcript& transcript, const json& wanted) {
  ASSERT_EQ(transcript.segments.size(), wanted.size()) << transcript.text;
  for (size_t i = 0; i < wanted.size(); ++i) {
    EXPECT_NEAR(transcript.segments[i].start_seconds, wanted[i][0].get<double>(), 1e-6);
    EXPECT_NEAR(transcript.segments[i].end_seconds, wanted[i][1].get<double>(), 1e-6);
    EXPECT_EQ(transcript.segments[i].text, wanted[i][2].get<std::string>());
  }
}

TEST(Tasks, AModelOfAnotherTaskSaysWhatItIsFor) {
  EXPECT_THAT(open_task<Generator>("whisper").status().message(), HasSubstr("it is made to transcribe speech"));
  EXPECT_THAT(open_task<Classifier>("embedder").status().message(), HasSubstr("`xnngraph embed`"));
}

TEST(Translation, GreedyTokensAreThoseOfTransformersWhateverCameBefore) {
  for (const char* name : {"t5", "bart"}) {
    Generator generator = open_task<Generator>(name).value();
    const json all = answers(name);
    for (int round = 0; round < 2; ++round) {
      for (const auto& [source, wanted] : all.items()) {
        const Answer answer = generator.generate(source, {.max_tokens = 20}).value();
        EXPECT_EQ(json(answer.tokens), wanted) << name << ": " << source;
        EXPECT_EQ(answer.prompt_tokens, source.size() + 1);
      }
    }
    EXPECT_THAT(generator.generate(std::string(40, 'a')).status().message(), HasSubstr("41 tokens"));
  }
}

TEST(Whisper, SegmentsAreThoseOfTransformers) {
  Transcriber whisper = open_task<Transcriber>("whisper").value();
  const json wanted = answers("whisper");
  const std::vector<float> samples = sound();
  const std::span start = std::span(samples).first(3000);
  expect_segments(whisper.transcribe(contents("sound.wav")).value(), wanted["long"]);
  expect_segments(whisper.transcribe(start, kRate).value(), wanted["short"]);
  expect_segments(whisper.transcribe(start, kRate, 1, {.timestamps = true}).value(), wanted["timed"]);
  const Transcript german = whisper.transcribe(contents("sound.flac"), {.language = "de", .translate = true}).value();
  expect_segments(german, wanted["translated"]);
  EXPECT_EQ(german.language, "de");
}

TEST(Whisper, ACallbackHearsEachSegmentAndMayCancel) {
  Transcriber whisper = open_task<Transcriber>("whisper").value();
  Transcript heard;
  const auto hear = [&](const Segment& segment) { heard.segments.push_back(segment); };
  const auto cancel = [&](const Segment&) { whisper.cancel(); };
  EXPECT_EQ(whisper.transcribe(contents("sound.wav"), {.on_segment = cancel}).status().code(), XNNG_CANCELLED);
  EXPECT_TRUE(whisper.transcribe(contents("sound.wav"), {.on_segment = hear}));
  expect_segments(heard, answers("whisper")["long"]);
}

TEST(Whisper, RefusesWhatIsNoSound) {
  Transcriber whisper = open_task<Transcriber>("whisper").value();
  const auto problem = [&](const std::vector<float>& samples, uint32_t rate, uint32_t channels) {
    return whisper.transcribe(samples, rate, channels).status().message();
  };
  EXPECT_EQ(whisper.transcribe({}, kRate).value().text, "");
  EXPECT_THAT(problem({0, NAN}, kRate, 1), HasSubstr("NaN"));
  EXPECT_THAT(problem({0, 0, 0}, kRate, 2), HasSubstr("2 channels"));
  EXPECT_THAT(problem({0}, 1, 1), HasSubstr("1 Hz"));
  EXPECT_THAT(whisper.transcribe(contents("grey.png")).status().message(), HasSubstr("no WAV, FLAC or MP3"));
  EXPECT_THAT(whisper.transcribe(contents("sound.wav"), {.language = "xx"}).status().message(), HasSubstr("de, en"));
}

TEST(Ctc, TextIsThatOfTransformers) {
  Transcriber letters = open_task<Transcriber>("ctc").value();
  const std::string wanted = answers("ctc");
  EXPECT_EQ(letters.transcribe(contents("sound.flac")).value().text, wanted);
  std::vector<float> stereo;
  for (const float sample : sound()) stereo.insert(stereo.end(), {sample + 0.25F, sample - 0.25F});
  EXPECT_EQ(letters.transcribe(stereo, kRate, 2).value().text, wanted);
  EXPECT_NEAR(letters.transcribe(stereo, 1100, 2).value().audio_seconds, 12, 0.01);
}

TEST(Ctc, LongSoundIsHeardToItsEnd) {
  std::vector<float> samples;
  for (const std::vector<float> part = sound(); samples.size() < size_t{150} * kRate;) {
    samples.insert(samples.end(), part.begin(), part.end());
  }
  const Transcript transcript = open_task<Transcriber>("ctc").value().transcribe(samples, kRate).value();
  double heard = 0;
  for (const Segment& segment : transcript.segments) {
    EXPECT_NEAR(segment.start_seconds, heard + 1.6, 1.61);
    heard = segment.end_seconds;
  }
  EXPECT_GE(transcript.segments.size(), 6U);
  EXPECT_NEAR(heard, transcript.audio_seconds, 3.3);
}

TEST(Embedding, VectorsAreThoseOfSentenceTransformers) {
  Embedder embedder = open_task<Embedder>("embedder").value();
  const auto wanted = answers("embedder").get<std::vector<std::pair<std::string, std::vector<float>>>>();
  std::vector<std::string> texts;
  for (int round = 0; round < 70; ++round) {
    for (const auto& [text, vector] : wanted) texts.push_back(text);
  }
  const Embeddings made = embedder.embed(texts).value();
  for (size_t i = 0; i < texts.size(); ++i) {
    ASSERT_THAT(std::vector(made[i].begin(), made[i].end()),
                testing::Pointwise(testing::FloatNear(1e-5), wanted[i % wanted.size()].second));
    ASSERT_EQ(made.truncated[i], texts[i].size() > 14);
  }
  EXPECT_EQ(embedder.embed({}).value().size(), 0U);
  EXPECT_THAT(embedder.embed({"fine", "caf\xE9"}).status().message(), HasSubstr("text 2"));
}

TEST(Labels, AreThoseOfTransformersForEveryKindOfFileAndOrientation) {
  Classifier classifier = open_task<Classifier>("classifier").value();
  const json all = answers("classifier");
  for (const auto& [name, wanted] : all.items()) {
    const std::vector<Label> labels = classifier.classify(contents(name), 3).value();
    ASSERT_EQ(labels.size(), 3U);
    for (size_t i = 0; i < 3; ++i) {
      EXPECT_EQ(labels[i].name, wanted[i]["label"].get<std::string>()) << name;
      EXPECT_NEAR(labels[i].score, wanted[i]["score"].get<float>(), 2e-3) << name;
    }
  }
}

TEST(Labels, PixelsMayHaveOneToFourChannels) {
  Classifier classifier = open_task<Classifier>("classifier").value();
  const auto score = [&](size_t channels) {
    std::vector<uint8_t> pixels;
    for (size_t i = 0; i < 35 * channels; ++i)
      pixels.push_back(channels % 2 == 0 && (i + 1) % channels == 0 ? 9 : i / channels * 7);
    return classifier.classify(pixels, 7, 5).value()[0].score;
  };
  EXPECT_THAT((std::vector{score(1), score(2), score(4)}), testing::Each(score(3)));
  EXPECT_THAT(classifier.classify(std::vector<uint8_t>(36), 7, 5).status().message(), HasSubstr("36 bytes"));
}

TEST(Labels, RefusesAbsurdAndPartialFiles) {
  Classifier classifier = open_task<Classifier>("classifier").value();
  const auto problem = [&](const std::string& file) { return classifier.classify(file).status().message(); };
  EXPECT_THAT(problem(contents("grey.png").replace(16, 8, "\x7F\1\1\1\x7F\1\1\1")), HasSubstr("the limits are"));
  EXPECT_THAT(problem(contents("sound.wav")), HasSubstr("no JPEG or PNG"));
  for (const char* name : {"turned1.jpg", "turned2.png"}) {
    const std::string file = contents(name);
    for (size_t size = 4; size + 4 < file.size(); ++size)
      ASSERT_THAT(problem(file.substr(0, size)), HasSubstr("cut short"));
  }
}

}  // namespace
}  // namespace xnngraph
