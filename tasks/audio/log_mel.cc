#include "tasks/audio/log_mel.h"

#include <cmath>

namespace xg::audio {

LogMel::LogMel(Recording& recording, const Framing& framing, tasks::Session& session, const Request& request)
    : recording_(recording),
      framing_(framing),
      session_(session),
      length_(std::max(recording.length(), framing.frames * framing.hop)),
      peak_(-INFINITY) {
  // Every window is scaled by the loudest moment of them all.
  for (int64_t first = 0; first < frames(); first += framing.frames) {
    request.stop_if_cancelled();
    const std::span<const float> values = window(first);
    peak_ = std::max(peak_, std::ranges::max(values.first(values.size() / framing.frames * frames_from(first))));
  }
}

std::span<const float> LogMel::window(int64_t first) {
  if (first == computed_) return values_;
  const int64_t count = framing_.frames * framing_.hop + 2 * framing_.margin;
  const int64_t start = first * framing_.hop - framing_.margin;
  const int64_t held = std::max<int64_t>(start - framing_.margin, 0);
  const std::span<const float> samples = recording_.view(held, count + framing_.margin);
  session_.select("features");
  const std::span<float> input = session_.input<float>(0, {count});
  for (int64_t i = 0; i < count; ++i) {
    const int64_t at = std::abs(start + i);  // Both ends are mirrors.
    const int64_t mirrored = std::min(at, 2 * (length_ - 1) - at) - held;
    input[i] = mirrored >= 0 && mirrored < std::ssize(samples) ? samples[mirrored] : 0;
  }
  session_.run();
  values_ = session_.output();
  XG_REQUIRE(!values_.empty() && values_.size() % framing_.frames == 0, "the model's features do not fill a window");
  computed_ = first;
  return values_;
}

}  // namespace xg::audio
