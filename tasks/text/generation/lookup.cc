#include "tasks/text/generation/lookup.h"

#include <algorithm>

namespace xg::text {

std::span<const int32_t> Lookup::guess(std::span<const int32_t> text, size_t most) const {
  size_t best_match = 0;
  size_t best_end = 0;
  for (size_t end = text.size() - 1; end > 0 && best_match < kLongestMatch; --end) {
    size_t match = 0;
    while (match < std::min(end, kLongestMatch) && text[end - 1 - match] == text[text.size() - 1 - match]) ++match;
    if (match <= best_match) continue;
    best_match = match;
    best_end = end;
  }
  if (best_match < least_match_) return {};
  return text.subspan(best_end, std::min({most, length_, text.size() - best_end}));
}

void Lookup::learn(size_t guessed, size_t right) {
  if (guessed == 0) return;
  length_ = right == guessed ? std::min(2 * length_ + 1, kLongestMatch) : std::max<size_t>(right + 1, 2);
  if (right == 0) least_match_ = std::min(least_match_ + 1, kLongestMatch);
  if (right > 1) least_match_ = kShortestMatch;
}

}  // namespace xg::text
