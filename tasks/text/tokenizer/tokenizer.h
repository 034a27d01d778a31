#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/text/marked_text.h"
#include "tasks/text/tokenizer/decoder.h"

namespace xg::text {

// A tokenizer.json, with the ids of the tokenizers wheel. Immutable: any number of threads may use it. Failures throw
// xg::Error.
class Tokenizer {
 public:
  explicit Tokenizer(std::string_view tokenizer_json);

  // With the file's truncation and padding. A special token is read only where none of its bytes is a user's.
  std::vector<int32_t> encode(const MarkedText& text, bool add_special_tokens) const;
  // The same without truncation or padding.
  std::vector<int32_t> encode_whole(const MarkedText& text, bool add_special_tokens) const;
  // Ids that have no token are skipped.
  std::string decode(std::span<const int32_t> ids, bool skip_special_tokens) const;

  size_t size() const;  // One past the highest id.
  std::optional<int32_t> find(std::string_view token) const;
  bool is_special(int32_t id) const;
  // What the token adds in the middle of a text; empty for a special or missing one.
  std::string bytes_of(int32_t id) const;

 private:
  friend class StreamDecoder;
  struct Parts;

  std::shared_ptr<const Parts> parts_;
};

// Decodes token by token, and never gives half a character. The pieces joined are what decode() adds after `context`.
// Special tokens are skipped. A run of byte-fallback tokens comes out when it ends, since one bad byte spoils it all.
class StreamDecoder {
 public:
  StreamDecoder(const Tokenizer& tokenizer, std::span<const int32_t> context);

  std::string push(int32_t id);
  std::string finish();

 private:
  std::shared_ptr<const Tokenizer::Parts> parts_;
  Decoder::State state_;
};

}  // namespace xg::text
