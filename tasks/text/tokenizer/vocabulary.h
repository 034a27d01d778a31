#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/text/common/json_tree.h"
#include "tasks/text/tokenizer/trie.h"

namespace xg::text {

inline constexpr int32_t kNoToken = -1;
inline constexpr int32_t kHighestTokenId = (1 << 22) - 1;

// A model's tokens, by id and by spelling.
class Vocabulary {
 public:
  // An object of ids, or an array of [token, score].
  explicit Vocabulary(JsonValue vocab);

  int32_t find(std::string_view token) const;
  bool has(int32_t id) const { return static_cast<size_t>(id) < by_id_.size() && by_id_[id] != kNoEntry; }
  std::string_view spelling(int32_t id) const { return spelling_of(entries_[by_id_[id]]); }
  size_t count() const { return entries_.size(); }
  size_t id_limit() const { return by_id_.size(); }

  // Of the tokens that start with `prefix`, without it.
  Trie trie(std::string_view prefix = {}) const;

  // Appends a token <0xNN> for each byte, if all exist.
  bool spell_bytes(std::string_view bytes, std::vector<int32_t>& ids) const;

 private:
  static constexpr uint32_t kNoEntry = UINT32_MAX;
  struct Entry {
    uint32_t begin, size;
    int32_t id;
  };

  std::string_view spelling_of(const Entry& entry) const { return {spellings_.data() + entry.begin, entry.size}; }
  size_t slot_of(std::string_view token) const;

  std::string spellings_;
  std::vector<Entry> entries_;
  std::vector<uint32_t> by_id_, by_hash_;
  std::array<int32_t, 256> byte_ids_;
};

}  // namespace xg::text
