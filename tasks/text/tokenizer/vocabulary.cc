#include "tasks/text/tokenizer/vocabulary.h"

#include <bit>

#include "base/error.h"

namespace xg::text {

Vocabulary::Vocabulary(JsonValue vocab) : by_hash_(std::bit_ceil(2 * vocab.size() + 1), kNoEntry) {
  XG_REQUIRE(vocab.size() > 0 && vocab.size() <= kHighestTokenId, "the vocabulary has ", vocab.size(), " tokens");
  const bool is_list = vocab.kind() == JsonKind::kArray;
  entries_.reserve(vocab.size());
  for (const JsonValue item : vocab) {
    const std::string_view token = is_list ? item.at(0).string() : item.key();
    const size_t id = is_list ? entries_.size() : item.integer(0, kHighestTokenId);
    if (id >= by_id_.size()) by_id_.resize(id + 1, kNoEntry);
    by_id_[id] = by_hash_[slot_of(token)] = entries_.size();
    entries_.push_back(
        {static_cast<uint32_t>(spellings_.size()), static_cast<uint32_t>(token.size()), static_cast<int32_t>(id)});
    spellings_ += token;
  }
  const char* digits = "0123456789ABCDEF";
  for (int byte = 0; byte < 256; ++byte) byte_ids_[byte] = find(cat("<0x", digits[byte / 16], digits[byte % 16], ">"));
}

size_t Vocabulary::slot_of(std::string_view token) const {
  for (size_t slot = std::hash<std::string_view>()(token);; ++slot) {
    slot &= by_hash_.size() - 1;
    if (by_hash_[slot] == kNoEntry || spelling_of(entries_[by_hash_[slot]]) == token) return slot;
  }
}

int32_t Vocabulary::find(std::string_view token) const {
  const uint32_t entry = by_hash_[slot_of(token)];
  return entry == kNoEntry ? kNoToken : entries_[entry].id;
}

Trie Vocabulary::trie(std::string_view prefix) const {
  std::vector<Trie::Entry> keys;
  for (const Entry& entry : entries_) {
    if (spelling_of(entry).starts_with(prefix)) keys.push_back({spelling_of(entry).substr(prefix.size()), entry.id});
  }
  return Trie(std::move(keys));
}

bool Vocabulary::spell_bytes(std::string_view bytes, std::vector<int32_t>& ids) const {
  for (const uint8_t byte : bytes) {
    if (byte_ids_[byte] == kNoToken) return false;
  }
  for (const uint8_t byte : bytes) ids.push_back(byte_ids_[byte]);
  return true;
}

}  // namespace xg::text
