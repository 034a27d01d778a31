#include "tasks/audio/timestamps.h"

#include <algorithm>
#include <cmath>

namespace xg::audio {

void Timestamps::constrain(std::span<float> logits, std::span<const int32_t> so_far) const {
  const int64_t size = std::ssize(logits);
  const auto forbid = [&](int64_t from, int64_t to) {
    std::fill(logits.begin() + std::min(from, size), logits.begin() + std::min(std::max(from, to), size), -INFINITY);
  };
  const auto is_time = [&](int32_t id) { return id >= first_id; };
  forbid(first_id - 1, first_id);
  if (so_far.empty()) {
    forbid(0, first_id);
    return forbid(first_id + latest_start + 1, size);
  }
  const bool has_closed = is_time(so_far.back()) && so_far.size() > 1 && !is_time(so_far.end()[-2]);
  if (is_time(so_far.back())) has_closed ? forbid(0, end_id) : forbid(first_id, size);
  const auto latest = std::find_if(so_far.rbegin(), so_far.rend(), is_time);
  if (latest != so_far.rend()) forbid(first_id, *latest + (has_closed ? 0 : 1));

  // A time comes next if all times together are likelier than any one other token.
  const float best_other = std::ranges::max(logits.first(first_id));
  double odds = 0;
  for (const float logit : logits.subspan(first_id)) odds += std::exp(logit - best_other);
  if (odds > 1) forbid(0, first_id);
}

Timestamps::Cut Timestamps::cut(std::span<const int32_t> tokens, int64_t window_steps) const {
  const auto step = [&](size_t at) { return int64_t{tokens[at]} - first_id; };
  Cut result = {};
  size_t start = 0;
  const auto close = [&](size_t last) {
    result.stretches.push_back(
        {std::max<int64_t>(step(start), 0), step(last), tokens.subspan(start, last + 1 - start)});
    start = last + 1;
  };
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    if (step(at) >= 0 && step(at + 1) >= 0) close(at);
  }
  if (start == 0) {
    const auto last = std::find_if(tokens.rbegin(), tokens.rend(), [&](int32_t id) { return id >= first_id; });
    result.stretches.push_back(
        {0, last != tokens.rend() && *last > first_id ? *last - first_id : window_steps, tokens});
  } else if (step(tokens.size() - 1) >= 0 && step(tokens.size() - 2) < 0) {
    close(tokens.size() - 1);
  } else {
    result.resume = result.stretches.back().end;
  }
  return result;
}

}  // namespace xg::audio
