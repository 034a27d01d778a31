#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "tasks/audio/recognizer.h"

namespace xg::audio {

// The sizes of a model's spectrogram.
struct Framing {
  int64_t hop;     // Samples from one frame to the next.
  int64_t margin;  // That a frame reads on each side.
  int64_t frames;  // In a window.
};

// A recording's spectrogram, a window at a time, by the model's method "features".
class LogMel {
 public:
  LogMel(Recording& recording, const Framing& framing, tasks::Session& session, const Request& request);

  int64_t frames() const { return length_ / framing_.hop; }
  int64_t frames_from(int64_t first) const { return std::min(frames() - first, framing_.frames); }
  float peak() const { return peak_; }

  // [frames of a window, bands]. It lasts until the next call.
  std::span<const float> window(int64_t first);

 private:
  Recording& recording_;
  Framing framing_;
  tasks::Session& session_;
  int64_t length_;  // With the silence that fills up a short recording.
  float peak_;
  int64_t computed_ = -1;
  std::span<const float> values_;
};

}  // namespace xg::audio
