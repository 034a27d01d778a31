#include "tasks/text/tokenizer/added_tokens.h"

#include <algorithm>

#include "base/error.h"
#include "tasks/text/tokenizer/character_classes.h"

namespace xg::text {
namespace {

bool touches_word(std::string_view text, size_t begin, size_t end) {
  return (begin > 0 && is_in(CharacterClass::kWord, character_at(text, previous_character(text, begin)))) ||
         (end < text.size() && is_in(CharacterClass::kWord, character_at(text, end)));
}

}  // namespace

AddedTokens::AddedTokens(JsonValue config, const Vocabulary& vocabulary, const Normalizer& normalizer) {
  // The wheel ignores the ids in the file, and numbers the tokens that the model lacks in order.
  int32_t next_id = vocabulary.count();
  for (const JsonValue item : config) {
    const std::string content(item["content"].string());
    if (content.empty()) continue;
    int32_t id = find(content);
    if (id == kNoToken) id = vocabulary.find(content);
    if (id == kNoToken) id = next_id++;
    XG_REQUIRE(id <= kHighestTokenId, "there are too many added tokens");
    Token token{content,
                id,
                item["special"].boolean(),
                item["normalized"].boolean(),
                item["single_word"].boolean(),
                item["lstrip"].boolean(),
                item["rstrip"].boolean()};
    if (token.is_normalized) token.spelling = normalizer({content, std::string(content.size(), 0)}).text;
    ids_[content] = id;
    const auto [place, is_new] = by_id_.emplace(id, tokens_.size());
    if (is_new) tokens_.emplace_back();
    token.is_special |= tokens_[place->second].is_special;
    tokens_[place->second] = std::move(token);
  }
  std::vector<Trie::Entry> keys[2];
  for (size_t i = 0; i < tokens_.size(); ++i) {
    keys[tokens_[i].is_normalized].push_back({tokens_[i].spelling, static_cast<int32_t>(i)});
  }
  for (const int i : {0, 1}) tries_[i] = Trie(std::move(keys[i]));
}

std::vector<AddedTokens::Part> AddedTokens::split(const TracedText& traced, bool is_normalized) const {
  const std::string_view text = traced.text;
  std::vector<Part> parts;
  size_t done = 0;
  for (size_t at = 0; at < text.size();) {
    const Token* token = nullptr;
    size_t begin = at, end = at + 1;
    tries_[is_normalized].for_each_prefix(text.substr(at), [&](size_t size, int32_t index) {
      if (tokens_[index].is_special && (traced.origin_of(at, at + size) & TracedText::kFromUser)) return;
      token = &tokens_[index];
      end = at + size;
    });
    at = end;
    if (!token || (token->is_whole_word && touches_word(text, begin, end))) continue;
    while (token->strips_left && begin > done && is_white_space(character_at(text, previous_character(text, begin)))) {
      begin = previous_character(text, begin);
    }
    if (token->strips_right) end = std::max(end, done);  // All that lies between is space.
    while (token->strips_right && end < text.size() && is_white_space(character_at(text, end))) {
      next_character(text, end);
    }
    if (done < begin) parts.push_back({done, begin, kNoToken});
    if (!token->strips_left || done < end) parts.push_back({begin, end, token->id});
    done = end;
  }
  if (done < text.size()) parts.push_back({done, text.size(), kNoToken});
  return parts;
}

const AddedTokens::Token* AddedTokens::with_id(int32_t id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : &tokens_[found->second];
}

int32_t AddedTokens::find(std::string_view content) const {
  const auto found = ids_.find(std::string(content));
  return found == ids_.end() ? kNoToken : found->second;
}

}  // namespace xg::text
