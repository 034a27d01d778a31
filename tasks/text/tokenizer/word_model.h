#pragma once

#include <memory>
#include <vector>

#include "tasks/text/tokenizer/pre_tokenizer.h"
#include "tasks/text/tokenizer/vocabulary.h"

namespace xg::text {

// The tokens that some words may not become. Special tokens are often in a model's vocabulary too, where a user could
// otherwise spell them.
class BarredTokens {
 public:
  explicit BarredTokens(const std::vector<bool>* barred) : barred_(barred) {}
  bool allows(int32_t id) const { return id != kNoToken && !(barred_ && (*barred_)[id]); }

 private:
  const std::vector<bool>* barred_;
};

// The "model" of a tokenizer.json, which turns words into ids.
class WordModel {
 public:
  virtual ~WordModel() = default;
  virtual void encode(const Words& words, BarredTokens barred, std::vector<int32_t>& ids) const = 0;
};

// The vocabulary must outlive the model.
std::unique_ptr<WordModel> make_bpe(JsonValue config, const Vocabulary& vocabulary);
std::unique_ptr<WordModel> make_unigram(JsonValue config, const Vocabulary& vocabulary);
std::unique_ptr<WordModel> make_word_piece(JsonValue config, const Vocabulary& vocabulary);

}  // namespace xg::text
