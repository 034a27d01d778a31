// WordPiece: the longest token is taken each time, and a word that cannot be finished so is unknown.

#include <algorithm>

#include "base/error.h"
#include "tasks/text/common/unicode.h"
#include "tasks/text/tokenizer/word_model.h"

namespace xg::text {
namespace {

class WordPiece : public WordModel {
 public:
  WordPiece(JsonValue config, const Vocabulary& vocabulary)
      : first_(vocabulary.trie()),
        later_(vocabulary.trie(config["continuing_subword_prefix"].string())),
        longest_word_(config["max_input_chars_per_word"].integer(0, INT64_MAX)),
        unknown_(vocabulary.find(config["unk_token"].string())) {
    XG_REQUIRE(unknown_ != kNoToken, "the unk_token \"", config["unk_token"].string(), "\" is not in the vocabulary");
  }

  void encode(const Words& words, BarredTokens barred, std::vector<int32_t>& ids) const override {
    for (size_t i = 0; i < words.ends.size(); ++i) {
      const size_t before = ids.size();
      if (add_pieces(words[i], barred, ids)) continue;
      ids.resize(before);
      ids.push_back(unknown_);
    }
  }

 private:
  bool add_pieces(std::string_view word, BarredTokens barred, std::vector<int32_t>& ids) const {
    if (word.size() - std::count_if(word.begin(), word.end(), is_continuation_byte) > longest_word_) return false;
    for (size_t at = 0; at < word.size();) {
      size_t longest = 0;
      int32_t found = kNoToken;
      (at == 0 ? first_ : later_).for_each_prefix(word.substr(at), [&](size_t size, int32_t id) {
        if (!barred.allows(id)) return;
        longest = size;
        found = id;
      });
      if (found == kNoToken) return false;
      ids.push_back(found);
      at += longest;
    }
    return true;
  }

  Trie first_, later_;
  uint64_t longest_word_;
  int32_t unknown_;
};

}  // namespace

std::unique_ptr<WordModel> make_word_piece(JsonValue config, const Vocabulary& vocabulary) {
  return std::make_unique<WordPiece>(config, vocabulary);
}

}  // namespace xg::text
