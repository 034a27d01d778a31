// A header-only C++20 wrapper of audio.h, whose comments explain the fields.

#pragma once

#include <xnngraph/audio.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <xnngraph/tasks.hpp>

namespace xnngraph {

struct Segment {
  double start_seconds = 0;
  double end_seconds = 0;
  std::string text;
};

struct Transcript {
  std::string text;
  std::string language;
  std::vector<Segment> segments;
  double audio_seconds = 0;
  double compute_seconds = 0;
};

struct TranscribeOptions {
  std::string language = {};
  bool translate = false;
  bool timestamps = false;
  std::function<void(const Segment&)> on_segment = {};  // What it throws ends the run, and becomes its failure.
};

class Transcriber
    : public detail::Task<Transcriber, xnng_transcriber, xnng_transcriber_create, xnng_transcriber_destroy> {
 public:
  // The contents of a WAV, FLAC or MP3 file.
  Result<Transcript> transcribe(std::string_view file, const TranscribeOptions& options = {}) {
    return run(xnng_transcriber_run_file, options, file.data(), file.size());
  }
  Result<Transcript> transcribe(std::span<const float> samples, uint32_t rate, uint32_t channels = 1,
                                const TranscribeOptions& options = {}) {
    return run(xnng_transcriber_run_samples, options, samples.data(), samples.size(), rate, channels);
  }

  void cancel() { xnng_transcriber_cancel(get()); }  // From any thread, or from on_segment.

 private:
  static Segment copy(const xnng_segment& plain) { return {plain.start_seconds, plain.end_seconds, plain.text}; }

  template <typename Run, typename... Sound>
  Result<Transcript> run(Run function, TranscribeOptions options, Sound... sound) {
    xnng_transcribe_options plain = XNNG_TRANSCRIBE_OPTIONS_INIT;
    plain.language = options.language.c_str();
    plain.translate = options.translate;
    plain.timestamps = options.timestamps;
    plain.context = &options;
    plain.on_segment = [](void* context, const xnng_segment* segment) {
      if (const auto& callback = static_cast<TranscribeOptions*>(context)->on_segment) callback(copy(*segment));
    };
    const xnng_transcript* made = nullptr;
    if (Status status = detail::task_status(function(get(), sound..., &plain, &made)); !status) return status;
    Transcript transcript = {made->text, made->language, {}, made->audio_seconds, made->compute_seconds};
    for (size_t i = 0; i < made->segment_count; ++i) transcript.segments.push_back(copy(*made->segments[i]));
    return transcript;
  }
};

}  // namespace xnngraph
