// Unigram: a word is cut into the tokens with the highest sum of scores.

#include <algorithm>

#include "base/error.h"
#include "tasks/text/common/unicode.h"
#include "tasks/text/tokenizer/word_model.h"

namespace xg::text {
namespace {

// The wheel divides a number's digits by a power of ten, which rounds twice. Its last bit settles ties between cuts.
double score_as_the_wheel_reads(JsonValue score) {
  if (score.kind() != JsonKind::kFloat) return score.number();
  const std::string_view digits = score.digits();
  if (digits.size() > 21 || digits.find_first_of("eE") != std::string_view::npos) return score.number();
  uint64_t significand = 0;
  double power = 1;
  bool is_fraction = false;
  for (const char digit : digits.substr(digits[0] == '-')) {
    if (digit < '0' || digit > '9') {
      is_fraction = true;
      continue;
    }
    if (significand > UINT64_MAX / 10 - 1) return score.number();
    significand = significand * 10 + (digit - '0');
    if (is_fraction) power *= 10;
  }
  return static_cast<double>(significand) / (digits[0] == '-' ? -power : power);
}

class Unigram : public WordModel {
 public:
  Unigram(JsonValue config, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), trie_(vocabulary.trie()), falls_back_(config["byte_fallback"].boolean_or(false)) {
    XG_REQUIRE(config["vocab"].kind() == JsonKind::kArray, "a Unigram model's \"vocab\" must be an array");
    for (const JsonValue item : config["vocab"]) scores_.push_back(score_as_the_wheel_reads(item.at(1)));
    unknown_score_ = *std::min_element(scores_.begin(), scores_.end()) - 10;
    if (!config["unk_id"].is_null()) unknown_ = config["unk_id"].integer(0, scores_.size() - 1);
  }

  void encode(const Words& words, BarredTokens barred, std::vector<int32_t>& ids) const override {
    std::vector<Cut> best;
    for (size_t i = 0; i < words.ends.size(); ++i) {
      find_cuts(words[i], barred, best);
      add_tokens(words[i], barred, best, ids);
    }
  }

 private:
  // The last token of the best way to some byte.
  struct Cut {
    double score = 0;
    uint32_t size = 0;
    int32_t id = kNoToken;
  };

  void find_cuts(std::string_view word, BarredTokens barred, std::vector<Cut>& best) const {
    best.assign(word.size() + 1, {});
    for (size_t at = 0, next = 0; at < word.size(); at = next) {
      next_character(word, next);
      const auto offer = [&](size_t size, int32_t id, double score) {
        Cut& cut = best[at + size];
        score += best[at].score;
        if (cut.size == 0 || score > cut.score) cut = {score, static_cast<uint32_t>(size), id};
      };
      bool is_known = false;
      trie_.for_each_prefix(word.substr(at), [&](size_t size, int32_t id) {
        if (!barred.allows(id)) return;
        offer(size, id, scores_[id]);
        is_known |= at + size == next;
      });
      if (!is_known) offer(next - at, unknown_, unknown_score_);
    }
  }

  void add_tokens(std::string_view word, BarredTokens barred, const std::vector<Cut>& best,
                  std::vector<int32_t>& ids) const {
    const size_t first = ids.size();
    for (size_t at = word.size(); at > 0;) {
      if (best[at].id != unknown_) {
        ids.push_back(best[at].id);
        at -= best[at].size;
        continue;
      }
      if (unknown_ == kNoToken)
        fail(Code::kInvalidArgument, "the text has an unknown character, and there is no unk_id");
      const size_t end = at, before = ids.size();
      while (at > 0 && best[at].id == unknown_) at -= best[at].size;
      const std::string_view run = word.substr(at, end - at);
      if (const int32_t id = vocabulary_.find(run); barred.allows(id)) {
        ids.push_back(id);
      } else if (!(falls_back_ && vocabulary_.spell_bytes(run, ids))) {
        ids.push_back(unknown_);
      }
      std::reverse(ids.begin() + before, ids.end());
    }
    std::reverse(ids.begin() + first, ids.end());
  }

  const Vocabulary& vocabulary_;
  Trie trie_;
  bool falls_back_;
  std::vector<double> scores_;
  double unknown_score_;
  int32_t unknown_ = kNoToken;
};

}  // namespace

std::unique_ptr<WordModel> make_unigram(JsonValue config, const Vocabulary& vocabulary) {
  return std::make_unique<Unigram>(config, vocabulary);
}

}  // namespace xg::text
