#pragma once

// Whisper writes the time, in steps from its window's start, as a token before and after each stretch of text.

#include <cstdint>
#include <span>
#include <vector>

namespace xg::audio {

struct Timestamps {
  int32_t first_id;      // Of step 0. The id before it asks for no timestamps, and all later ones are steps.
  int32_t end_id;        // Ends the window's text. All text has lower ids.
  int64_t latest_start;  // Of the first stretch.

  // Rules out what would break their pairs or their order, after the tokens `so_far` of this window.
  void constrain(std::span<float> logits, std::span<const int32_t> so_far) const;

  struct Stretch {
    int64_t start;
    int64_t end;
    std::span<const int32_t> tokens;  // With the timestamps.
  };
  struct Cut {
    std::vector<Stretch> stretches;
    int64_t resume;  // The step at which an unfinished stretch begins, to be heard again; or 0 if there is none.
  };
  Cut cut(std::span<const int32_t> tokens, int64_t window_steps) const;
};

}  // namespace xg::audio
