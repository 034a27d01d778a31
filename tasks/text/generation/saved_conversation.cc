// A header; the conversation's JSON; the cache's tokens; the session's state.

#include "tasks/text/generation/saved_conversation.h"

#include <xxhash.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "base/checked.h"
#include "base/error.h"

namespace xg::text {
namespace {

struct SavedHeader {
  std::array<char, 8> magic = {'X', 'N', 'N', 'G', 'C', 'H', 'T', '1'};
  uint64_t checksum = 0;  // Of all that follows it.
  uint64_t json_bytes = 0;
  uint64_t token_bytes = 0;
  uint64_t furthest = 0;
};

uint64_t checksum_of(std::string_view all) {
  all.remove_prefix(offsetof(SavedHeader, json_bytes));
  return XXH3_64bits(all.data(), all.size());
}

}  // namespace

std::string write_saved(const SavedConversation& saved) {
  const std::string json = saved.conversation.json();
  const std::span tokens = std::as_bytes(std::span(saved.cache.tokens));
  SavedHeader header{.json_bytes = json.size(), .token_bytes = tokens.size(), .furthest = saved.cache.furthest};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes.append(json).append(reinterpret_cast<const char*>(tokens.data()), tokens.size()).append(saved.cache.state);
  header.checksum = checksum_of(bytes);
  std::memcpy(bytes.data(), &header, sizeof header);
  return bytes;
}

SavedConversation read_saved(std::string_view bytes) {
  SavedHeader header;
  if (bytes.size() < sizeof header || std::memcmp(bytes.data(), &header, sizeof header.magic) != 0) {
    fail(Code::kInvalidArgument, "these bytes are not a saved conversation");
  }
  std::memcpy(&header, bytes.data(), sizeof header);
  const std::string_view rest = bytes.substr(sizeof header);
  if (checksum_of(bytes) != header.checksum || !fits(header.json_bytes, header.token_bytes, rest.size()) ||
      header.token_bytes % sizeof(int32_t) != 0) {
    fail(Code::kInvalidArgument, "the saved conversation is damaged or cut short");
  }
  std::vector<int32_t> tokens(header.token_bytes / sizeof(int32_t));
  rest.copy(reinterpret_cast<char*>(tokens.data()), header.token_bytes, header.json_bytes);
  return {Conversation(rest.substr(0, header.json_bytes)),
          {std::move(tokens), static_cast<size_t>(header.furthest),
           std::string(rest.substr(header.json_bytes + header.token_bytes))}};
}

}  // namespace xg::text
