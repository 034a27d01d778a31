#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "tasks/text/tokenizer/normalizer.h"
#include "tasks/text/tokenizer/vocabulary.h"

namespace xg::text {

// The tokens that are cut out of a text before the model sees it.
class AddedTokens {
 public:
  struct Token {
    std::string spelling;  // Normalized, if the token is.
    int32_t id;
    bool is_special, is_normalized, is_whole_word, strips_left, strips_right;
  };
  struct Part {
    size_t begin, end;
    int32_t id;  // kNoToken for the text between tokens.
  };

  AddedTokens(JsonValue config, const Vocabulary& vocabulary, const Normalizer& normalizer);

  // Some tokens are sought before the text is normalized, and the others after.
  std::vector<Part> split(const TracedText& text, bool is_normalized) const;

  const std::vector<Token>& tokens() const { return tokens_; }
  const Token* with_id(int32_t id) const;
  int32_t find(std::string_view content) const;

 private:
  std::vector<Token> tokens_;
  std::unordered_map<int32_t, size_t> by_id_;
  std::unordered_map<std::string, int32_t> ids_;
  Trie tries_[2];  // Of indices in tokens_, by is_normalized.
};

}  // namespace xg::text
