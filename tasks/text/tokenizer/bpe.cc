// Byte-pair encoding: the neighbours whose merge comes first in the file are joined, until none can be.

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <utility>

#include "base/error.h"
#include "tasks/text/common/unicode.h"
#include "tasks/text/tokenizer/word_model.h"

namespace xg::text {
namespace {

class Bpe : public WordModel {
 public:
  Bpe(JsonValue config, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        prefix_(config["continuing_subword_prefix"].string_or("")),
        suffix_(config["end_of_word_suffix"].string_or("")),
        fuses_unknown_(config["fuse_unk"].boolean_or(false)),
        falls_back_(config["byte_fallback"].boolean_or(false)),
        ignores_merges_(config["ignore_merges"].boolean_or(false)),
        merges_(std::bit_ceil(2 * config["merges"].size() + 1)) {
    if (!config["dropout"].is_null() && config["dropout"].number() != 0) refuse("BPE dropout is not supported");
    if (!config["unk_token"].is_null()) unknown_ = config["unk_token"].string();
    read_merges(config["merges"]);
    for (char32_t character = 0; character < common_ids_.size(); ++character) {
      std::string token;
      append_character(token, character);
      common_ids_[character] = vocabulary.find(token);
    }
  }

  void encode(const Words& words, BarredTokens barred, std::vector<int32_t>& ids) const override {
    Scratch scratch;
    for (size_t i = 0; i < words.ends.size(); ++i) {
      if (const int32_t whole = ignores_merges_ ? vocabulary_.find(words[i]) : kNoToken; barred.allows(whole)) {
        ids.push_back(whole);
        continue;
      }
      const size_t begin = ids.size();
      add_characters(words[i], barred, ids);
      ids.resize(begin + merge(std::span(ids).subspan(begin), barred, scratch));
    }
  }

 private:
  static constexpr uint32_t kNever = UINT32_MAX;
  struct Merge {
    int32_t left = kNoToken, right = kNoToken, merged = kNoToken;
    uint32_t rank = kNever;
  };
  // A token of a word, in a linked list, with its merge with the next.
  struct Link {
    uint32_t previous, next, rank;
    int32_t merged;
  };
  struct Scratch {
    std::vector<Link> links;
    std::vector<uint64_t> heap;  // A rank above a position.
  };

  size_t slot_of(int32_t left, int32_t right) const {
    for (size_t slot = ((uint64_t(left) << 22 | right) * 0x9E3779B97F4A7C15) >> 36;; ++slot) {
      const Merge& merge = merges_[slot &= merges_.size() - 1];
      if (merge.left == kNoToken || (merge.left == left && merge.right == right)) return slot;
    }
  }

  void read_merges(JsonValue merges) {
    uint32_t rank = 0;
    std::string joined;
    for (const JsonValue item : merges) {
      std::string_view left, right;
      if (item.kind() == JsonKind::kString) {
        const std::string_view line = item.string();
        if (line.starts_with("#version")) continue;
        XG_REQUIRE(std::count(line.begin(), line.end(), ' ') == 1, "the merge \"", line, "\" is not of two tokens");
        left = line.substr(0, line.find(' '));
        right = line.substr(left.size() + 1);
      } else {
        left = item.at(0).string();
        right = item.at(1).string();
      }
      joined.assign(left).append(right.substr(std::min(prefix_.size(), right.size())));
      const Merge merge{vocabulary_.find(left), vocabulary_.find(right), vocabulary_.find(joined), rank++};
      XG_REQUIRE(std::min({merge.left, merge.right, merge.merged}) != kNoToken, "the merge of \"", left, "\" and \"",
                 right, "\" needs a token that is not in the vocabulary");
      merges_[slot_of(merge.left, merge.right)] = merge;
    }
  }

  void add_characters(std::string_view word, BarredTokens barred, std::vector<int32_t>& ids) const {
    // As in the wheel, an unknown token waits for the next known character, even past bytes.
    bool owes_unknown = false;
    const auto pay = [&] {
      if (!std::exchange(owes_unknown, false)) return;
      ids.push_back(vocabulary_.find(*unknown_));
      XG_REQUIRE(ids.back() != kNoToken, "the unk_token \"", *unknown_, "\" is not in the vocabulary");
    };
    const bool has_affixes = !prefix_.empty() || !suffix_.empty();
    std::string affixed;
    for (size_t at = 0; at < word.size();) {
      const size_t begin = at;
      const char32_t character = next_character(word, at);
      std::string_view token = word.substr(begin, at - begin);
      if (has_affixes) token = affixed = cat(begin > 0 ? prefix_ : "", token, at == word.size() ? suffix_ : "");
      const bool is_common = !has_affixes && character < common_ids_.size();
      const int32_t id = is_common ? common_ids_[character] : vocabulary_.find(token);
      if (barred.allows(id)) {
        pay();
        ids.push_back(id);
      } else if (!(falls_back_ && vocabulary_.spell_bytes(token, ids)) && unknown_) {
        if (!fuses_unknown_) pay();
        owes_unknown = true;
      }
    }
    pay();
  }

  // Merges in place, and returns how many are left. The heap keeps a long word from taking quadratic time.
  size_t merge(std::span<int32_t> ids, BarredTokens barred, Scratch& scratch) const {
    const uint32_t size = ids.size();
    if (size < 2) return size;
    auto& links = scratch.links;
    auto& heap = scratch.heap;
    links.resize(size);
    const auto consider = [&](uint32_t at) {
      Link& link = links[at];
      link.rank = kNever;
      if (link.next == size) return;
      const Merge& merge = merges_[slot_of(ids[at], ids[link.next])];
      if (!barred.allows(merge.merged)) return;
      link.rank = merge.rank;
      link.merged = merge.merged;
      heap.push_back(uint64_t{merge.rank} << 32 | at);
      std::push_heap(heap.begin(), heap.end(), std::greater());
    };
    for (uint32_t at = 0; at < size; ++at) {
      links[at] = {at - 1, at + 1};
      consider(at);
    }
    while (!heap.empty()) {
      const uint32_t rank = heap[0] >> 32, at = static_cast<uint32_t>(heap[0]);
      std::pop_heap(heap.begin(), heap.end(), std::greater());
      heap.pop_back();
      Link& link = links[at];
      if (link.rank != rank) continue;  // A neighbour has changed since.
      ids[at] = link.merged;
      links[link.next].rank = kNever;
      link.next = links[link.next].next;
      if (link.next < size) links[link.next].previous = at;
      if (at > 0) consider(link.previous);
      consider(at);
    }
    size_t kept = 0;
    for (uint32_t at = 0; at < size; at = links[at].next) ids[kept++] = ids[at];
    return kept;
  }

  const Vocabulary& vocabulary_;
  std::string prefix_, suffix_;
  std::optional<std::string> unknown_;
  bool fuses_unknown_, falls_back_, ignores_merges_;
  std::vector<Merge> merges_;            // A hash table.
  std::array<int32_t, 512> common_ids_;  // Of single characters, all the byte-level ones among them.
};

}  // namespace

std::unique_ptr<WordModel> make_bpe(JsonValue config, const Vocabulary& vocabulary) {
  return std::make_unique<Bpe>(config, vocabulary);
}

}  // namespace xg::text
