#pragma once

#include <string>
#include <string_view>

#include "tasks/text/common/unicode.h"

namespace xg::text {

// Valid UTF-8 on its way through the normalizers, with where each byte came from.
struct TracedText {
  static constexpr char kFromUser = 1;
  static constexpr char kFromStart = 2;  // Made from the first character of the whole text.

  std::string text;
  std::string origins;

  // The origin of what replaces these bytes.
  char origin_of(size_t begin, size_t end) const {
    char origin = end > 0 ? origins[end - 1] : origins[0];
    for (size_t i = begin; i < end; ++i) origin |= origins[i] & kFromUser;
    return origin;
  }
  // Gives an origin to all that was appended to `text`.
  void trace(char origin) {
    while (origins.size() < text.size()) origins.push_back(origin);
  }
  void append(std::string_view bytes, char origin) {
    text += bytes;
    trace(origin);
  }
  void append(const TracedText& other, size_t begin, size_t end) {
    text.append(other.text, begin, end - begin);
    origins.append(other.origins, begin, end - begin);
  }
  TracedText slice(size_t begin, size_t end) const {
    return {text.substr(begin, end - begin), origins.substr(begin, end - begin)};
  }
};

}  // namespace xg::text
