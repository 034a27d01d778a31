#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "tasks/audio/recording.h"
#include "tasks/core.h"
#include "tasks/task_file.h"

namespace xg::audio {

struct Request {
  std::string language;  // Empty for the model's choice.
  bool translates;
  bool wants_timestamps;
  // The times count samples. The texts joined are the whole, so each keeps its spaces.
  std::function<void(int64_t start, int64_t end, const std::string& text)> add_segment;
  const std::atomic<bool>& is_cancelled;

  void stop_if_cancelled() const {
    if (is_cancelled) fail(Code::kCancelled, "the transcription was cancelled");
  }
};

// One kind of speech model.
class Recognizer {
 public:
  virtual ~Recognizer() = default;

  // Returns the language, if the model has a choice.
  virtual std::string recognize(Recording& recording, const Request& request) = 0;
};

std::unique_ptr<Recognizer> make_whisper(const tasks::JsonValue& task, const xnng_model* model,
                                         const xnng_session_options* options);
std::unique_ptr<Recognizer> make_ctc(const tasks::JsonValue& task, const xnng_model* model,
                                     const xnng_session_options* options);

}  // namespace xg::audio
