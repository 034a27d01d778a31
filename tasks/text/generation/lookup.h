#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace xg::text {

// Guesses that a text goes on as it did when it last ended in the same tokens. A wrong guess costs time, so each
// makes the next one wait for a longer match.
class Lookup {
 public:
  // At most `most` tokens, which lie in `text`.
  std::span<const int32_t> guess(std::span<const int32_t> text, size_t most) const;
  void learn(size_t guessed, size_t right);

 private:
  static constexpr size_t kShortestMatch = 3;
  static constexpr size_t kLongestMatch = 16;

  size_t least_match_ = kShortestMatch;
  size_t length_ = 3;
};

}  // namespace xg::text
