#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace xg::text::jinja {

struct Token {
  enum Kind { kData, kName, kString, kInteger, kFloat, kSign, kEnd };

  Kind kind;  // The braces that open and close a tag are signs.
  std::string text;
  int line;
};

// With trim_blocks and lstrip_blocks, as transformers has it. The last token is kEnd.
std::vector<Token> lex(std::string_view source);

template <typename... Pieces>
[[noreturn]] void syntax_error(int line, const Pieces&... pieces) {
  fail(Code::kInvalidModel, "line ", line, ": ", pieces...);
}

}  // namespace xg::text::jinja
