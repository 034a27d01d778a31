// Models that give a letter or a blank for each frame, such as wav2vec2.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "tasks/audio/recognizer.h"

namespace xg::audio {
namespace {

class Ctc final : public Recognizer {
 public:
  Ctc(const tasks::JsonValue& task, const xnng_model* model, const xnng_session_options* options)
      : session_(model, options),
        hop_(task["hop"].integer(1, 1 << 20)),
        window_(task["window"].integer(6 * hop_, 1 << 28)),
        shortest_(task["shortest"].integer(1, window_)) {
    for (const tasks::JsonValue piece : task["pieces"]) pieces_.emplace_back(piece.string());
    XG_REQUIRE(!pieces_.empty(), "task.json lists no pieces");
  }

  // Longer sound goes in windows that overlap, of which only the middle counts.
  std::string recognize(Recording& recording, const Request& request) override {
    if (!request.language.empty() || request.translates) refuse("this model takes no language, and cannot translate");
    const int64_t margin = window_ / hop_ / 6 * hop_;
    Words words;
    for (int64_t done = 0; done < recording.length() && recording.length() >= shortest_;) {
      request.stop_if_cancelled();
      const int64_t start = std::max<int64_t>(done - margin, 0);
      const std::span<const float> samples = recording.view(start, window_);
      const bool is_last = start + window_ >= recording.length();
      const int64_t end = is_last ? recording.length() : (start + window_ - margin) / hop_ * hop_;
      std::ranges::copy(samples, session_.input<float>(0, {1, std::ssize(samples)}).begin());
      session_.run();
      const std::span<const float> logits = session_.output();
      const size_t frames = std::min<size_t>(logits.size() / pieces_.size(), (end - start) / hop_);
      for (size_t frame = (done - start) / hop_; frame < frames; ++frame) {
        const std::span<const float> row = logits.subspan(frame * pieces_.size(), pieces_.size());
        XG_REQUIRE(!std::isnan(row[0]), "the model gives NaN for this sound");
        add_frame(words, std::ranges::max_element(row) - row.begin(), start + static_cast<int64_t>(frame) * hop_,
                  request);
      }
      words.wants_cut = true;
      done = end;
    }
    if (!words.text.empty()) request.add_segment(words.start, words.end, words.text);
    return "";
  }

 private:
  // The segment so far.
  struct Words {
    std::string text;
    int64_t start = -1;
    int64_t end = 0;
    size_t last_id = SIZE_MAX;
    bool wants_cut = false;
  };

  // A segment ends at the first word after a window does; or, for timestamps, after a pause.
  void add_frame(Words& words, size_t id, int64_t at, const Request& request) const {
    constexpr int64_t kPauseFrames = 20;
    const std::string& piece = pieces_[id];
    const bool is_new = std::exchange(words.last_id, id) != id;
    if (piece.empty() || piece == " ") {
      if (is_new) words.text += piece;
      return;
    }
    const bool has_paused = request.wants_timestamps && at - words.end >= kPauseFrames * hop_;
    if (words.start >= 0 && words.text.ends_with(' ') && (words.wants_cut || has_paused)) {
      request.add_segment(words.start, words.end, words.text);
      words = {.last_id = id};
    }
    if (words.start < 0) words.start = at;
    if (is_new) words.text += piece;
    words.end = at + hop_;
  }

  tasks::Session session_;
  int64_t hop_;
  int64_t window_;
  int64_t shortest_;
  std::vector<std::string> pieces_;  // The blank is empty.
};

}  // namespace

std::unique_ptr<Recognizer> make_ctc(const tasks::JsonValue& task, const xnng_model* model,
                                     const xnng_session_options* options) {
  return std::make_unique<Ctc>(task, model, options);
}

}  // namespace xg::audio
