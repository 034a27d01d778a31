// A charsmap is the byte size of a double-array trie, that trie, and the replacements, each ended by a zero byte.

#include <utf8proc.h>

#include <cstring>
#include <optional>

#include "base/error.h"
#include "tasks/text/tokenizer/normalizer.h"

namespace xg::text {
namespace {

std::string from_base64(std::string_view text) {
  static constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0, count = 0;
  for (const char letter : text.substr(0, text.find('='))) {
    const size_t digit = kDigits.find(letter);
    XG_REQUIRE(digit != std::string_view::npos, "precompiled_charsmap is not in base 64");
    bits = bits << 6 | digit;
    if ((count += 6) >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

// Marks that are newer than the pinned utf8proc stand in for an old one.
int32_t for_grapheme_break(char32_t c) {
  return c == 0x897 || (c >= 0x1ACF && c <= 0x1ADD) || (c >= 0x1AE0 && c <= 0x1AEB) ? 0x300 : c;
}

size_t grapheme_end(std::string_view text, size_t at) {
  int32_t state = 0;
  char32_t last = next_character(text, at);
  while (at < text.size()) {
    const char32_t next = character_at(text, at);
    if (last < 0x80 && next < 0x80 && last != '\r') break;
    if (utf8proc_grapheme_break_stateful(for_grapheme_break(last), for_grapheme_break(next), &state)) break;
    last = next_character(text, at);
  }
  return at;
}

class Charsmap {
 public:
  explicit Charsmap(std::string_view bytes) {
    uint32_t size = 0;
    if (bytes.size() >= 4) std::memcpy(&size, bytes.data(), 4);
    XG_REQUIRE(size >= 4 && size % 4 == 0 && size <= bytes.size() - 4, "precompiled_charsmap is cut short");
    units_.resize(size / 4);
    std::memcpy(units_.data(), bytes.data() + 4, size);
    replacements_ = bytes.substr(4 + size_t{size});
    XG_REQUIRE(is_valid_utf8(replacements_), "precompiled_charsmap is not UTF-8");
  }

  // The wheel looks up a short grapheme whole, and failing that each character. SentencePiece itself does otherwise.
  TracedText operator()(const TracedText& in) const {
    const std::string_view text = in.text;
    TracedText out;
    for (size_t at = 0; at < text.size();) {
      const size_t end = grapheme_end(text, at);
      if (const auto whole = end - at < 6 ? find(text.substr(at, end - at)) : std::nullopt) {
        out.append(*whole, in.origin_of(at, end) | in.origins[at]);
        at = end;
      }
      while (at < end) {
        const size_t begin = at;
        next_character(text, at);
        const std::string_view character = text.substr(begin, at - begin);
        out.append(find(character).value_or(character), in.origin_of(begin, at));
      }
    }
    return out;
  }

 private:
  static uint32_t offset_of(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); }

  // The replacement of the shortest key that `text` starts with.
  std::optional<std::string_view> find(std::string_view text) const {
    size_t node = offset_of(units_[0]);
    for (const uint8_t byte : text) {
      node ^= byte;
      if (byte == 0 || node >= units_.size() || (units_[node] & 0x800000FF) != byte) break;
      const bool has_leaf = units_[node] & 0x100;
      node ^= offset_of(units_[node]);
      if (!has_leaf) continue;
      const size_t at = node < units_.size() ? units_[node] & 0x7FFFFFFF : SIZE_MAX;
      XG_REQUIRE(at < replacements_.size() && !is_continuation_byte(replacements_[at]),
                 "precompiled_charsmap is damaged");
      const std::string_view replacement = replacements_.c_str() + at;
      XG_REQUIRE(replacement.size() <= 256, "precompiled_charsmap is damaged");
      return replacement;
    }
    return std::nullopt;
  }

  std::vector<uint32_t> units_;
  std::string replacements_;
};

}  // namespace

Normalizer::Step precompiled_normalizer(std::string_view charsmap) { return Charsmap(from_base64(charsmap)); }

}  // namespace xg::text
