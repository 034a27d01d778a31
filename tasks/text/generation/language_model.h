#pragma once

#include <xnngraph/xnngraph.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/core.h"
#include "tasks/text/generation/description.h"

namespace xg::text {

using Tokens = std::span<const int32_t>;

// A session of a language model, and the tokens that its state holds.
class LanguageModel {
 public:
  LanguageModel(const xnng_model* model, const xnng_session_options* options, const Rewind& rewind);

  Tokens tokens() const { return tokens_; }
  size_t vocabulary() const { return vocabulary_; }
  // The most tokens of which one call can give the logits, and that can then be taken back.
  size_t most_rows() const { return most_rows_; }
  // How many of `available` tokens the next call should take.
  size_t call_length(size_t available) const;

  // Runs the method "encode", whose inputs `fill` sets, and starts the decoder afresh on what that leaves in the state.
  void encode(const std::function<void(tasks::Session&)>& fill);
  tasks::Session& session() { return session_; }

  // Keeps the longest start of `wanted` that the state can return to.
  void keep_prefix(Tokens wanted);
  // One call. Returns the logits of its last `rows` tokens, which last until the next.
  std::span<const float> feed(Tokens tokens, size_t rows);
  // Of the last call's tokens, which were at most most_rows().
  void take_back(size_t count) { tokens_.resize(tokens_.size() - count); }
  // Makes this a place that keep_prefix() can return to, whatever follows.
  void mark();

  struct Saved {
    std::vector<int32_t> tokens;
    size_t furthest = 0;
    std::string state;
  };
  Saved save();
  void restore(const Saved& saved);

 private:
  struct Input {
    size_t index;
    size_t rank;
  };
  struct Method {
    size_t index;
    size_t shortest, longest, most_rows;
    Input ids, positions, rows;
    size_t logits;
  };

  static std::optional<Method> recognize(const xnng_method& method, size_t index);
  const Method* method_for(size_t length, size_t rows) const;
  std::span<int64_t> input_buffer(const Input& input, size_t length);
  Saved snapshot();
  void load(const Saved& saved);
  void reset();

  tasks::Session session_;
  Rewind rewind_;
  std::vector<Method> methods_;
  size_t vocabulary_ = 0;
  size_t most_rows_ = 1;

  std::vector<int32_t> tokens_;
  size_t furthest_ = 0;   // One past the last position that was ever written.
  size_t abandoned_ = 0;  // Up to here, slots may still hold text that the caller has replaced.
  std::deque<Saved> marks_;
};

}  // namespace xg::text
