#include "tasks/text/tokenizer/decoder.h"

#include <charconv>
#include <optional>

#include "tasks/text/common/unicode.h"
#include "tasks/text/tokenizer/byte_level.h"
#include "tasks/text/tokenizer/steps.h"

namespace xg::text {
namespace {

std::string with_replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string out;
  for (size_t at; (at = text.find(from)) != std::string_view::npos; text.remove_prefix(at + from.size())) {
    out.append(text.substr(0, at)).append(to);
  }
  return out.append(text);
}

// An added token may have other characters, and then stands for itself.
std::string from_byte_level(std::string_view token) {
  std::string bytes;
  for (size_t at = 0; at < token.size();) {
    const char32_t character = next_character(token, at);
    if (character >= kByteOfCharacter.size() || kByteOfCharacter[character] < 0) return std::string(token);
    bytes += static_cast<char>(kByteOfCharacter[character]);
  }
  return bytes;
}

std::optional<char> fallback_byte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || token[5] != '>') return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

std::string cleaned_up(std::string text) {
  static constexpr std::string_view kRules[][2] = {
      {" .", "."},   {" ?", "?"},           {" !", "!"},   {" ,", ","},     {" ' ", "'"},   {" n't", "n't"},
      {" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  for (const auto& [from, to] : kRules) {
    if (text.find(from) != std::string::npos) text = with_replaced(text, from, to);
  }
  return text;
}

}  // namespace

Decoder::Decoder(JsonValue config) {
  if (config.is_null()) steps_.push_back({Kind::kJoin});
  bool is_fused = false;  // The tokens have become one text.
  size_t growth = 1;
  for (const JsonValue step : steps_of(config, "decoders")) {
    const std::string_view type = step["type"].string();
    const auto not_empty = [&](JsonValue value) {
      XG_REQUIRE(!value.string().empty(), "the decoder ", type, " has an empty \"", value.key(), '"');
      return short_string(value);
    };
    if (type == "Fuse") {
      is_fused = true;
    } else if (type == "Strip") {
      steps_.push_back({is_fused ? Kind::kStripText : Kind::kStrip, not_empty(step["content"]), "",
                        static_cast<size_t>(step["start"].integer(0, 1024)),
                        static_cast<size_t>(step["stop"].integer(0, 1024))});
    } else if (is_fused) {
      refuse("the decoder \"", type, "\" is not supported after Fuse or ByteLevel");
    } else if (type == "ByteLevel") {
      steps_.push_back({Kind::kByteLevel});
      is_fused = true;
    } else if (type == "ByteFallback") {
      steps_.push_back({Kind::kByteFallback});
    } else if (type == "Replace") {
      if (!step["pattern"]["Regex"].is_null()) refuse("the decoder Replace is not supported with a Regex");
      steps_.push_back({Kind::kReplace, not_empty(step["pattern"]["String"]), short_string(step["content"])});
      growth *= std::max<size_t>(1, steps_.back().to.size());
      XG_REQUIRE(growth <= 64, "the decoder may make a text more than 64 times as long");
    } else if (type == "Metaspace") {
      steps_.push_back({Kind::kMetaspace, not_empty(step["replacement"]), " ", 0, 0, prepend_scheme(step) != "never"});
    } else if (type == "WordPiece") {
      steps_.push_back({Kind::kWordPiece, short_string(step["prefix"]), "", 0, 0, step["cleanup"].boolean()});
    } else {
      refuse("the decoder \"", type, "\" is not supported");
    }
  }
}

std::string Decoder::rewrite(const Step& step, std::string_view token, bool is_first) {
  switch (step.kind) {
    case Kind::kJoin:
      return cat(is_first ? "" : " ", token);
    case Kind::kReplace:
    case Kind::kMetaspace:
      return with_replaced(token, step.from, is_first && step.flag ? "" : step.to);
    case Kind::kWordPiece: {
      std::string text = is_first                       ? cat(token)
                         : token.starts_with(step.from) ? cat(token.substr(step.from.size()))
                                                        : cat(" ", token);
      return step.flag ? cleaned_up(std::move(text)) : text;
    }
    case Kind::kStrip:
      for (size_t i = 0; i < step.left && token.starts_with(step.from); ++i) token.remove_prefix(step.from.size());
      for (size_t i = 0; i < step.right && token.ends_with(step.from); ++i) token.remove_suffix(step.from.size());
      break;
    case Kind::kByteLevel:
      return from_byte_level(token);
    case Kind::kByteFallback:
      if (const auto byte = fallback_byte(token)) return std::string(1, *byte);
      break;
    case Kind::kStripText:
      break;
  }
  return std::string(token);
}

// Passes on the first `size` bytes that a step holds. ByteFallback spoils them all if any is not UTF-8.
void Decoder::release(State& state, size_t index, size_t size, std::string& out) const {
  if (size == 0) return;
  const std::string bytes = state[index].held.substr(0, size);
  state[index].held.erase(0, size);
  if (is_valid_utf8(bytes)) return feed(state, index + 1, bytes, out);
  const size_t count = steps_[index].kind == Kind::kByteFallback ? size : 1;
  for (size_t i = 0; i < count; ++i) feed(state, index + 1, kReplacementCharacter, out);
}

void Decoder::feed(State& state, size_t index, std::string_view token, std::string& out) const {
  if (index == steps_.size()) return void(out += token);
  const Step& step = steps_[index];
  auto& [count, held] = state[index];
  if (step.kind == Kind::kByteLevel) {
    held += from_byte_level(token);
    while (!held.empty()) {
      const Utf8Prefix prefix = utf8_prefix(held);
      release(state, index, prefix.size, out);
      if (prefix.is_cut_short) break;
      release(state, index, prefix.bad_size, out);
    }
  } else if (step.kind == Kind::kByteFallback) {
    if (const auto byte = fallback_byte(token)) return held.push_back(*byte);
    release(state, index, held.size(), out);
    feed(state, index + 1, token, out);
  } else if (step.kind == Kind::kStripText) {
    for (; count < step.left && token.starts_with(step.from); ++count) token.remove_prefix(step.from.size());
    if (!token.empty()) count = step.left;
    std::string_view sure = held += token;
    for (size_t i = 0; i < step.right && sure.ends_with(step.from); ++i) sure.remove_suffix(step.from.size());
    release(state, index, sure.size(), out);
  } else {
    feed(state, index + 1, rewrite(step, token, count++ == 0), out);
  }
}

void Decoder::push(State& state, std::string_view token, std::string& out) const { feed(state, 0, token, out); }

void Decoder::finish(State& state, std::string& out) const {
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].kind != Kind::kStripText) release(state, i, state[i].held.size(), out);
  }
}

void Decoder::settle(State& state) const {
  std::string ignored;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].kind != Kind::kByteFallback) continue;
    const Utf8Prefix prefix = utf8_prefix(state[i].held);
    release(state, i, prefix.is_cut_short ? prefix.size : state[i].held.size(), ignored);
  }
}

std::string Decoder::bytes_of(std::string_view token) const {
  std::string bytes(token);
  for (const Step& step : steps_) {
    bytes = rewrite(step, bytes, false);
    if (!is_valid_utf8(bytes)) break;
  }
  return bytes;
}

}  // namespace xg::text
