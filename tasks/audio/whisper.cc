// Whisper's way of decoding, greedily, as transformers does it.

#include <algorithm>
#include <map>
#include <vector>

#include "tasks/audio/log_mel.h"
#include "tasks/audio/timestamps.h"
#include "tasks/text/generation/language_model.h"
#include "tasks/text/generation/sampler.h"
#include "tasks/text/tokenizer/tokenizer.h"

namespace xg::audio {
namespace {

using IdsByName = std::map<std::string, int32_t>;

IdsByName read_named_ids(const tasks::JsonValue& object) {
  IdsByName ids;
  for (const tasks::JsonValue id : object) ids.emplace(id.key(), tasks::read_id(id));
  return ids;
}

class Whisper final : public Recognizer {
 public:
  Whisper(const tasks::JsonValue& task, const xnng_model* model, const xnng_session_options* options)
      : tokenizer_(tasks::require_blob(model, "tokenizer.json")),
        model_(model, options, {}),
        rules_(task),
        framing_{task["hop"].integer(1, 1 << 12), task["margin"].integer(0, 1 << 16),
                 task["frames"].integer(1, 1 << 16)},
        frames_per_step_(task["frames_per_step"].integer(1, framing_.frames)),
        context_(task["context"].integer(8, INT32_MAX)),
        start_id_(tasks::read_id(task["start_id"])),
        timestamps_{static_cast<int32_t>(task["first_timestamp"].integer(1, static_cast<int64_t>(model_.vocabulary()))),
                    tasks::read_id(task["stop_ids"].at(0)), task["latest_start"].integer(0, INT32_MAX)},
        languages_(read_named_ids(task["languages"])),
        jobs_(read_named_ids(task["jobs"])),
        usual_language_(task["language"].string_or("")),
        usual_job_(task["job"].string()) {}

  std::string recognize(Recording& recording, const Request& request) override {
    std::string language = request.language.empty() ? usual_language_ : request.language;
    check_request(language, request.translates);
    if (recording.length() == 0) return "";
    LogMel spectrogram(recording, framing_, model_.session(), request);
    const bool is_timed = request.wants_timestamps || spectrogram.frames() > framing_.frames;
    for (int64_t frame = 0; frame < spectrogram.frames();) {
      request.stop_if_cancelled();
      encode(spectrogram, frame);
      if (language.empty() && !languages_.empty()) language = detect_language();
      const std::vector<int32_t> tokens = decode(prompt(language, request.translates, is_timed), is_timed, request);
      const int64_t heard = spectrogram.frames_from(frame);
      const Timestamps::Cut cut = timestamps_.cut(tokens, heard / frames_per_step_);
      const auto sample_at = [&](int64_t step) { return (frame + step * frames_per_step_) * framing_.hop; };
      for (const Timestamps::Stretch& stretch : cut.stretches) {
        request.add_segment(sample_at(stretch.start), sample_at(stretch.end), text_of(stretch.tokens));
      }
      frame += cut.resume > 0 ? cut.resume * frames_per_step_ : heard;
    }
    return languages_.empty() ? "" : language;
  }

 private:
  void check_request(const std::string& language, bool translates) const {
    if (translates && !jobs_.contains("translate")) refuse("this model cannot translate");
    if (language.empty() || languages_.contains(language) || (languages_.empty() && language == "en")) return;
    std::vector<std::string> codes;
    for (const auto& [code, id] : languages_) codes.push_back(code);
    fail(Code::kInvalidArgument, "the model has no language \"", language, "\"; it has ",
         codes.empty() ? "en" : join(codes, ", "));
  }

  void encode(LogMel& spectrogram, int64_t frame) {
    const std::span<const float> values = spectrogram.window(frame);
    model_.encode([&](tasks::Session& session) {
      std::ranges::copy(values,
                        session.input<float>(0, {framing_.frames, std::ssize(values) / framing_.frames}).begin());
      session.input<float>(1, {1})[0] = spectrogram.peak();
      session.input<int64_t>(2, {1})[0] = spectrogram.frames_from(frame);
    });
  }

  std::string detect_language() {
    const std::span<const float> logits = model_.feed({&start_id_, 1}, 1);
    const auto likelihood = [&](const IdsByName::value_type& language) {
      XG_REQUIRE(language.second < std::ssize(logits), "the language ", language.first, " has no logit");
      return logits[language.second];
    };
    return std::ranges::max_element(languages_, {}, likelihood)->first;
  }

  std::vector<int32_t> prompt(const std::string& language, bool translates, bool is_timed) const {
    std::vector<int32_t> ids = {start_id_};
    if (!languages_.empty()) ids.push_back(languages_.at(language));
    if (const auto job = jobs_.find(translates ? "translate" : usual_job_); job != jobs_.end())
      ids.push_back(job->second);
    if (!is_timed) ids.push_back(timestamps_.first_id - 1);
    return ids;
  }

  // Returns the tokens that follow the prompt.
  std::vector<int32_t> decode(std::vector<int32_t> tokens, bool is_timed, const Request& request) {
    const size_t given = tokens.size();
    text::Sampler greedy({.repetition_penalty = {true, 1}}, {});
    std::vector<float> row;
    model_.keep_prefix(text::Tokens(tokens).first(given - 1));
    while (tokens.size() < context_) {
      request.stop_if_cancelled();
      const text::Tokens unread = text::Tokens(tokens).subspan(model_.tokens().size());
      const std::span<const float> logits = model_.feed(unread.first(model_.call_length(unread.size())), 1);
      if (model_.tokens().size() < tokens.size()) continue;
      row.assign(logits.begin(), logits.end());
      rules_.apply(row, tokens, given, context_);
      if (is_timed) timestamps_.constrain(row, text::Tokens(tokens).subspan(given));
      const int32_t id = greedy.choose(row);
      if (rules_.stops_at(id)) break;
      tokens.push_back(id);
    }
    return {tokens.begin() + static_cast<ptrdiff_t>(given), tokens.end()};
  }

  std::string text_of(text::Tokens tokens) const {
    std::vector<int32_t> words(tokens.begin(), tokens.end());
    std::erase_if(words, [&](int32_t id) { return id >= timestamps_.first_id; });
    return tokenizer_.decode(words, /*skip_special_tokens=*/true);
  }

  text::Tokenizer tokenizer_;
  text::LanguageModel model_;
  text::TokenRules rules_;
  Framing framing_;
  int64_t frames_per_step_;  // Of a timestamp.
  size_t context_;
  int32_t start_id_;
  Timestamps timestamps_;
  IdsByName languages_;
  IdsByName jobs_;
  std::string usual_language_;
  std::string usual_job_;
};

}  // namespace

std::unique_ptr<Recognizer> make_whisper(const tasks::JsonValue& task, const xnng_model* model,
                                         const xnng_session_options* options) {
  return std::make_unique<Whisper>(task, model, options);
}

}  // namespace xg::audio
