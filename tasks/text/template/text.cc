#include "tasks/text/template/text.h"

#include <utf8proc.h>

#include <algorithm>

#include "tasks/text/common/unicode.h"

namespace xg::text::jinja {
namespace {

bool is_cased(char32_t character) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(character));
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

// Letters without a capital of their own, such as a sharp s, become those that they fold to.
void append_capital(Text& out, Character character, bool is_title) {
  int32_t parts[4] = {static_cast<int32_t>(character.code)};
  ptrdiff_t count = 1;
  if (utf8proc_category(parts[0]) == UTF8PROC_CATEGORY_LL) {
    count = utf8proc_decompose_char(parts[0], parts, 4, UTF8PROC_CASEFOLD, nullptr);
  }
  if (count < 2 || count > 4) {
    count = 1;
    parts[0] = static_cast<int32_t>(character.code);
  }
  for (ptrdiff_t i = 0; i < count; ++i) {
    const int32_t code = !is_title ? utf8proc_toupper(parts[i]) : i == 0 ? utf8proc_totitle(parts[i]) : parts[i];
    out.push_back({static_cast<uint32_t>(code), character.is_users});
  }
}

void append_small(Text& out, TextView text, size_t at) {
  const bool ends_word =
      at > 0 && is_cased(text[at - 1].code) && (at + 1 == text.size() || !is_cased(text[at + 1].code));
  std::string small;
  append_lowercase(small, text[at].code == U'Σ' && ends_word ? U'ς' : text[at].code);
  append(out, small, text[at].is_users);
}

template <typename IsCapital>
Text change_case(TextView text, bool is_title, const IsCapital& is_capital) {
  Budget::spend(16 * text.size());
  Text out;
  for (size_t at = 0; at < text.size(); ++at) {
    is_capital(at) ? append_capital(out, text[at], is_title) : append_small(out, text, at);
  }
  return out;
}

}  // namespace

void append(Text& text, std::string_view utf8, bool is_users) {
  if (text.empty()) text.reserve(utf8.size());
  for (size_t at = 0; at < utf8.size();) text.push_back({next_character(utf8, at), is_users});
}

std::string to_utf8(TextView text) {
  Budget::spend(4 * text.size());
  std::string utf8;
  for (const Character character : text) append_character(utf8, character.code);
  return utf8;
}

bool spells(TextView text, std::string_view ascii) {
  return std::ranges::equal(text, ascii, [](Character a, uint8_t b) { return a.code == b; });
}

size_t index_of(TextView text, TextView part, size_t from) {
  for (size_t at = from; at + part.size() <= text.size(); ++at) {
    const auto matched = static_cast<size_t>(std::ranges::mismatch(part, text.subspan(at)).in1 - part.begin());
    Budget::spend(1 + matched);
    if (matched == part.size()) return at;
  }
  return kNowhere;
}

Text replace(TextView text, TextView from, TextView to, int64_t most) {
  Text out;
  size_t done = 0;
  for (size_t at = 0; most != 0 && (at = index_of(text, from, at)) != kNowhere; most -= most > 0) {
    append(out, text.subspan(done, at - done));
    append(out, to);
    done = at + from.size();
    at = done + from.empty();
  }
  append(out, text.subspan(done));
  return out;
}

bool is_space(char32_t character) { return is_white_space(character) || (character >= 0x1C && character <= 0x1F); }

bool is_printable(char32_t character) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(character));
  return character == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

bool is_line_break(char32_t c) {
  return (c >= 10 && c <= 13) || (c >= 0x1C && c <= 0x1E) || c == 0x85 || c == 0x2028 || c == 0x2029;
}

TextView strip(TextView text, const Text* characters, bool left, bool right) {
  const auto goes = [&](const Character& character) {
    Budget::spend(1);
    return characters == nullptr ? is_space(character.code) : index_of(*characters, {&character, 1}) != kNowhere;
  };
  while (left && !text.empty() && goes(text.front())) text = text.subspan(1);
  while (right && !text.empty() && goes(text.back())) text = text.first(text.size() - 1);
  return text;
}

Text to_upper(TextView text) {
  return change_case(text, false, [](size_t) { return true; });
}

Text to_lower(TextView text) {
  return change_case(text, false, [](size_t) { return false; });
}

Text capitalize(TextView text) {
  return change_case(text, true, [](size_t at) { return at == 0; });
}

Text to_title(TextView text) {
  return change_case(text, true, [&](size_t at) { return at == 0 || !is_cased(text[at - 1].code); });
}

}  // namespace xg::text::jinja
