#include "tasks/text/tokenizer/tokenizer.h"

#include <algorithm>

#include "base/error.h"
#include "tasks/text/tokenizer/added_tokens.h"
#include "tasks/text/tokenizer/post_processor.h"
#include "tasks/text/tokenizer/word_model.h"

namespace xg::text {
namespace {

// Older files do not name their model's type.
std::string_view type_of_model(JsonValue model) {
  if (!model["type"].is_null()) return model["type"].string();
  if (!model["merges"].is_null()) return "BPE";
  if (model["vocab"].kind() == JsonKind::kArray) return "Unigram";
  return model["max_input_chars_per_word"].is_null() ? "WordLevel" : "WordPiece";
}

std::unique_ptr<WordModel> make_word_model(JsonValue config, const Vocabulary& vocabulary) {
  const std::string_view type = type_of_model(config);
  if (type == "BPE") return make_bpe(config, vocabulary);
  if (type == "Unigram") return make_unigram(config, vocabulary);
  if (type == "WordPiece") return make_word_piece(config, vocabulary);
  refuse("the model \"", type, "\" is not supported");
}

TracedText traced_from(const MarkedText& marked) {
  const std::string& text = marked.text;
  if (text.size() > (1u << 25)) fail(Code::kInvalidArgument, "the text is longer than 32 MiB");
  if (const size_t valid = utf8_prefix(text).size; valid < text.size()) {
    fail(Code::kInvalidArgument, "the text is not valid UTF-8 at byte ", valid);
  }
  if (!marked.is_users.empty() && marked.is_users.size() != text.size()) {
    fail(Code::kInvalidArgument, "a text of ", text.size(), " bytes has ", marked.is_users.size(), " marks");
  }
  TracedText traced{text, std::string(text.size(), 0)};
  for (size_t i = 0; i < marked.is_users.size(); ++i) traced.origins[i] = marked.is_users[i] * TracedText::kFromUser;
  for (size_t i = 0; i < text.size() && (i == 0 || is_continuation_byte(text[i])); ++i) {
    traced.origins[i] |= TracedText::kFromStart;
  }
  return traced;
}

}  // namespace

struct Tokenizer::Parts {
  explicit Parts(JsonValue config)
      : vocabulary(config["model"]["vocab"]),
        model(make_word_model(config["model"], vocabulary)),
        normalizer(config["normalizer"]),
        pre_tokenizer(config["pre_tokenizer"]),
        added(config["added_tokens"], vocabulary, normalizer),
        post_processor(config),
        decoder(config["decoder"]),
        is_special(vocabulary.id_limit()) {
    for (const AddedTokens::Token& token : added.tokens()) {
      is_special.resize(std::max<size_t>(is_special.size(), token.id + 1));
      is_special[token.id] = token.is_special;
    }
  }

  std::vector<int32_t> encode(const MarkedText& marked) const {
    const TracedText text = traced_from(marked);
    std::vector<int32_t> ids;
    for (const AddedTokens::Part& outer : added.split(text, false)) {
      if (outer.id != kNoToken) {
        ids.push_back(outer.id);
        continue;
      }
      const TracedText normalized = normalizer(text.slice(outer.begin, outer.end));
      for (const auto [begin, end, id] : added.split(normalized, true)) {
        id == kNoToken ? encode_plain(normalized, begin, end, ids) : ids.push_back(id);
      }
    }
    return ids;
  }

  void encode_plain(const TracedText& text, size_t begin, size_t end, std::vector<int32_t>& ids) const {
    size_t head = 0;
    while (begin + head < end && (text.origins[begin + head] & TracedText::kFromStart)) ++head;
    const bool is_users = text.origin_of(begin, end) & TracedText::kFromUser;
    model->encode(pre_tokenizer(std::string_view(text.text).substr(begin, end - begin), head),
                  BarredTokens(is_users ? &is_special : nullptr), ids);
  }

  std::optional<std::string_view> spelling(int32_t id, bool skip_special) const {
    if (const AddedTokens::Token* token = added.with_id(id)) {
      return skip_special && token->is_special ? std::nullopt : std::optional<std::string_view>(token->spelling);
    }
    return vocabulary.has(id) ? std::optional(vocabulary.spelling(id)) : std::nullopt;
  }

  Vocabulary vocabulary;
  std::unique_ptr<WordModel> model;
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  AddedTokens added;
  PostProcessor post_processor;
  Decoder decoder;
  std::vector<bool> is_special;  // For every id.
};

Tokenizer::Tokenizer(std::string_view tokenizer_json)
    : parts_(within("tokenizer", [&] {
        return std::make_shared<const Parts>(JsonTree(tokenizer_json, Code::kInvalidModel).root());
      })) {}

std::vector<int32_t> Tokenizer::encode(const MarkedText& text, bool add_special_tokens) const {
  std::vector<int32_t> ids = parts_->encode(text);
  parts_->post_processor.truncate(ids, add_special_tokens);
  if (add_special_tokens) parts_->post_processor.add_special_tokens(ids);
  parts_->post_processor.pad(ids);
  return ids;
}

std::vector<int32_t> Tokenizer::encode_whole(const MarkedText& text, bool add_special_tokens) const {
  std::vector<int32_t> ids = parts_->encode(text);
  if (add_special_tokens) parts_->post_processor.add_special_tokens(ids);
  return ids;
}

std::string Tokenizer::decode(std::span<const int32_t> ids, bool skip_special_tokens) const {
  std::string text;
  Decoder::State state = parts_->decoder.start();
  for (const int32_t id : ids) {
    if (const auto token = parts_->spelling(id, skip_special_tokens)) parts_->decoder.push(state, *token, text);
  }
  parts_->decoder.finish(state, text);
  return text;
}

size_t Tokenizer::size() const { return parts_->is_special.size(); }

std::optional<int32_t> Tokenizer::find(std::string_view token) const {
  int32_t id = parts_->added.find(token);
  if (id == kNoToken) id = parts_->vocabulary.find(token);
  return id == kNoToken ? std::nullopt : std::optional(id);
}

bool Tokenizer::is_special(int32_t id) const { return static_cast<size_t>(id) < size() && parts_->is_special[id]; }

std::string Tokenizer::bytes_of(int32_t id) const {
  const auto token = parts_->spelling(id, true);
  return token ? parts_->decoder.bytes_of(*token) : "";
}

StreamDecoder::StreamDecoder(const Tokenizer& tokenizer, std::span<const int32_t> context)
    : parts_(tokenizer.parts_), state_(parts_->decoder.start()) {
  for (const int32_t id : context) push(id);
  parts_->decoder.settle(state_);
}

std::string StreamDecoder::push(int32_t id) {
  std::string text;
  if (const auto token = parts_->spelling(id, true)) parts_->decoder.push(state_, *token, text);
  return text;
}

std::string StreamDecoder::finish() {
  std::string text;
  parts_->decoder.finish(state_, text);
  return text;
}

}  // namespace xg::text
