#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tasks/text/common/json_tree.h"

namespace xg::text {

// Turns tokens back into text. Each step takes one token at a time, so whole and streamed decoding are the same code.
class Decoder {
 public:
  // What one step remembers within a text.
  struct Memory {
    size_t count = 0;  // Of tokens seen, or of characters stripped.
    std::string held;  // What a later token may yet change.
  };
  using State = std::vector<Memory>;

  explicit Decoder(JsonValue config);

  State start() const { return State(steps_.size()); }
  void push(State& state, std::string_view token, std::string& out) const;
  void finish(State& state, std::string& out) const;
  // Drops all that is held but an unfinished character.
  void settle(State& state) const;

  // What a token adds in the middle of a text, which need not be whole characters.
  std::string bytes_of(std::string_view token) const;

 private:
  enum class Kind { kJoin, kByteLevel, kByteFallback, kReplace, kMetaspace, kWordPiece, kStrip, kStripText };
  struct Step {
    Kind kind;
    std::string from, to;
    size_t left = 0, right = 0;
    bool flag = false;  // Metaspace drops the first token's marks; WordPiece cleans up.
  };

  static std::string rewrite(const Step& step, std::string_view token, bool is_first);
  void feed(State& state, size_t index, std::string_view token, std::string& out) const;
  void release(State& state, size_t index, size_t size, std::string& out) const;

  std::vector<Step> steps_;
};

}  // namespace xg::text
