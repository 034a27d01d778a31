// The C API of audio.h.

#include <xnngraph/audio.h>

#include <chrono>
#include <deque>
#include <vector>

#include "base/c_options.h"
#include "tasks/audio/recognizer.h"
#include "tasks/c_api.h"

using namespace xg::audio;
using namespace xg::tasks;

struct xnng_transcriber {
 public:
  xnng_transcriber(const JsonValue& task, const xnng_model* model, const xnng_session_options* options)
      : rate_(static_cast<uint32_t>(task["rate"].integer(1000, 192'000))) {
    const std::string_view kind = task["kind"].string();
    if (kind != "whisper" && kind != "ctc") xg::refuse("this version lacks speech models of the kind ", kind);
    recognizer_ = (kind == "ctc" ? make_ctc : make_whisper)(task, model, options);
  }

  const xnng_transcript* run(const std::function<Recording(uint32_t rate)>& open,
                             const xnng_transcribe_options* given) {
    const xnng_transcribe_options options = xg::or_throw(xg::read_options(given));
    const auto began = std::chrono::steady_clock::now();
    is_cancelled_ = false;
    Recording recording = open(rate_);
    Kept kept;
    const auto add_segment = [&](int64_t start, int64_t end, const std::string& text) {
      kept.text += text;
      if (trimmed(text).empty()) return;
      kept.segments.push_back(
          {recording.seconds_at(start), recording.seconds_at(end), kept.texts.emplace_back(trimmed(text)).c_str()});
      kept.list.push_back(&kept.segments.back());
      if (options.on_segment != nullptr) options.on_segment(options.context, kept.list.back());
    };
    const Request request = {options.language == nullptr ? "" : options.language, options.translate, options.timestamps,
                             add_segment, is_cancelled_};
    kept.language = recognizer_->recognize(recording, request);
    kept.text = trimmed(kept.text);
    kept_ = std::move(kept);
    transcript_ = {kept_.text.c_str(),
                   kept_.language.c_str(),
                   kept_.list.size(),
                   kept_.list.data(),
                   recording.seconds_at(recording.length()),
                   std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count()};
    return &transcript_;
  }

  void cancel() { is_cancelled_ = true; }

 private:
  // What a transcript points to.
  struct Kept {
    std::string text;
    std::string language;
    std::deque<std::string> texts;
    std::deque<xnng_segment> segments;
    std::vector<const xnng_segment*> list;
  };

  // A null character would end the text early.
  static std::string trimmed(std::string text) {
    std::erase(text, '\0');
    text.erase(0, text.find_first_not_of(" \n"));
    return text.erase(text.find_last_not_of(" \n") + 1);
  }

  uint32_t rate_;
  std::unique_ptr<Recognizer> recognizer_;
  std::atomic<bool> is_cancelled_ = false;
  Kept kept_;
  xnng_transcript transcript_{};
};

xnng_status xnng_transcriber_create(const xnng_model* model, const xnng_session_options* options,
                                    xnng_transcriber** transcriber) {
  const auto work = [&] { *transcriber = new xnng_transcriber(read_task(model, "transcribe").root(), model, options); };
  return guarded(__func__, model, work, transcriber);
}

void xnng_transcriber_destroy(xnng_transcriber* transcriber) { delete transcriber; }

xnng_status xnng_transcriber_run_file(xnng_transcriber* transcriber, const void* data, size_t bytes,
                                      const xnng_transcribe_options* options, const xnng_transcript** transcript) {
  const auto open = [&](uint32_t rate) { return Recording::of_file(text_at(data, bytes), rate); };
  return guarded(__func__, transcriber, [&] { *transcript = transcriber->run(open, options); }, transcript);
}

xnng_status xnng_transcriber_run_samples(xnng_transcriber* transcriber, const float* samples, size_t count,
                                         uint32_t rate, uint32_t channels, const xnng_transcribe_options* options,
                                         const xnng_transcript** transcript) {
  const auto open = [&](uint32_t wanted) {
    return Recording::of_samples(array_at(samples, count), rate, channels, wanted);
  };
  return guarded(__func__, transcriber, [&] { *transcript = transcriber->run(open, options); }, transcript);
}

void xnng_transcriber_cancel(xnng_transcriber* transcriber) {
  if (transcriber != nullptr) transcriber->cancel();
}
