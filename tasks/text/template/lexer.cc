#include "tasks/text/template/lexer.h"

#include <algorithm>
#include <charconv>

#include "tasks/text/common/unicode.h"
#include "tasks/text/template/text.h"

namespace xg::text::jinja {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

std::string with_plain_newlines(std::string_view source) {
  std::string text;
  for (size_t i = 0; i < source.size(); ++i) {
    if (source.substr(i, 2) != "\r\n") text += source[i] == '\r' ? '\n' : source[i];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_space(character_at(text, previous_character(text, text.size())))) {
    text = text.substr(0, previous_character(text, text.size()));
  }
  return text;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Token> run() {
    while (at_ < source_.size()) {
      size_t open = at_;
      while (open < source_.size() &&
             !(peek(open) == '{' && std::string_view("{%#").find(peek(open + 1)) != kNowhere)) {
        ++open;
      }
      read_data(open);
      if (open < source_.size()) read_tag();
    }
    add(Token::kEnd, "");
    return std::move(tokens_);
  }

 private:
  char peek(size_t at) const { return at < source_.size() ? source_[at] : '\0'; }
  bool skip(std::string_view text) {
    const bool matches = source_.substr(at_).starts_with(text);
    at_ += matches ? text.size() : 0;
    return matches;
  }
  void skip_space() {
    while (at_ < source_.size() && is_space(character_at(source_, at_))) next_character(source_, at_);
  }
  int line() {
    for (; counted_ < at_; ++counted_) line_ += source_[counted_] == '\n';
    return line_;
  }
  void add(Token::Kind kind, std::string_view text) { tokens_.push_back({kind, std::string(text), line()}); }

  // The text up to the tag at `open`, less the white space that the tag takes.
  void read_data(size_t open) {
    std::string_view text = source_.substr(at_, open - at_);
    if (peek(open + 2) == '-') {
      text = without_trailing_space(text);
    } else if (open < source_.size() && peek(open + 1) != '{' && peek(open + 2) != '+') {
      const size_t last_line = text.rfind('\n') + 1;
      const bool starts_line = last_line > 0 || at_ == 0 || source_[at_ - 1] == '\n';
      if (starts_line && without_trailing_space(text.substr(last_line)).empty()) text = text.substr(0, last_line);
    }
    if (!text.empty()) add(Token::kData, text);
    at_ = open;
  }

  void skip_opening() { at_ += peek(at_ + 2) == '-' || peek(at_ + 2) == '+' ? 3 : 2; }

  bool skip_closing(std::string_view closing) {
    if (skip(cat('-', closing))) {
      skip_space();
      return true;
    }
    if (closing != "}}" && skip(cat('+', closing))) return true;
    if (!skip(closing)) return false;
    if (closing != "}}") skip("\n");
    return true;
  }

  // At a tag that holds only this word, moves past it.
  bool skip_block(std::string_view word) {
    const size_t start = at_;
    skip_opening();
    skip_space();
    if (skip(word) && (skip_space(), skip_closing("%}"))) return true;
    at_ = start;
    return false;
  }

  void read_tag() {
    const char kind = peek(at_ + 1);
    if (kind == '%' && skip_block("raw")) return read_raw();
    skip_opening();
    if (kind == '#') {
      while (!skip_closing("#}")) {
        if (++at_ >= source_.size()) syntax_error(line_, "a comment is not closed");
      }
      return;
    }
    const std::string_view closing = kind == '%' ? "%}" : "}}";
    add(Token::kSign, kind == '%' ? "{%" : "{{");
    for (depth_ = 0, skip_space(); depth_ > 0 || !skip_closing(closing); skip_space()) read_token();
    add(Token::kSign, closing);
  }

  void read_raw() {
    if (source_.substr(0, at_).ends_with("%}\n") && !source_.substr(0, at_).ends_with("-%}\n")) --at_;
    const size_t start = at_;
    for (size_t open = start; (open = source_.find("{%", open)) != kNowhere; ++open) {
      at_ = open;
      if (!skip_block("endraw")) continue;
      const size_t end = std::exchange(at_, start);
      read_data(open);
      at_ = end;
      return;
    }
    syntax_error(line_, "'raw' has no 'endraw'");
  }

  void read_token() {
    const size_t start = at_;
    if (at_ == source_.size()) syntax_error(line(), "a tag is not closed");
    if (peek(at_) == '"' || peek(at_) == '\'') return read_string();
    if (is_digit(peek(at_))) return read_number();
    if (starts_name(peek(at_))) {
      while (starts_name(peek(at_)) || is_digit(peek(at_))) ++at_;
      return add(Token::kName, source_.substr(start, at_ - start));
    }
    for (const char* sign : {"//", "**", "==", "!=", "<=", ">="}) {
      if (skip(sign)) return add(Token::kSign, sign);
    }
    const size_t index = std::string_view("([{)]}+-*/%~<>=.:|,").find(peek(at_));
    next_character(source_, at_);
    if (index == kNowhere) syntax_error(line(), "'", source_.substr(start, at_ - start), "' is not expected");
    depth_ += index < 3 ? 1 : index < 6 ? -1 : 0;
    add(Token::kSign, source_.substr(start, 1));
  }

  void read_number() {
    const size_t start = at_;
    const auto skip_digits = [&](size_t from) {
      if (!is_digit(peek(from))) return false;
      at_ = from;
      while (is_digit(peek(at_)) || (peek(at_) == '_' && is_digit(peek(at_ + 1)))) ++at_;
      return true;
    };
    skip_digits(at_);
    const size_t whole_end = at_;
    if (peek(start - 1) != '.') {  // As in `rows.0.1`.
      if (peek(at_) == '.') skip_digits(at_ + 1);
      if ((peek(at_) | 0x20) == 'e') skip_digits(at_ + 1 + (peek(at_ + 1) == '-' || peek(at_ + 1) == '+'));
    }
    std::string digits(source_.substr(start, at_ - start));
    std::erase(digits, '_');
    add(at_ == whole_end ? Token::kInteger : Token::kFloat, digits);
  }

  void read_string() {
    const char quote = source_[at_++];
    std::string text;
    while (!skip({&quote, 1})) {
      if (at_ == source_.size()) syntax_error(line_, "a string is not closed");
      skip("\\") ? read_escape(text) : text.push_back(source_[at_++]);
    }
    add(Token::kString, text);
  }

  void read_escape(std::string& text) {
    const char letter = peek(at_);
    const size_t simple = std::string_view("\\'\"abfnrtv").find(letter);
    const size_t hex_digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (simple != kNowhere) {
      text += "\\'\"\a\b\f\n\r\t\v"[simple];
      ++at_;
    } else if (hex_digits > 0 || (letter >= '0' && letter <= '7')) {
      const std::string_view digits = hex_digits > 0 ? source_.substr(at_ + 1, hex_digits) : source_.substr(at_, 3);
      uint32_t code = 0;
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, hex_digits ? 16 : 8).ptr;
      if (end < digits.data() + hex_digits || code > 0x10FFFF || code >> 11 == 0xD800 >> 11) {
        syntax_error(line(), "an escape in a string is no character");
      }
      append_character(text, code);
      at_ = end - source_.data();
    } else if (letter == 'N' || (letter & 0x80) != 0) {
      syntax_error(line(), "an escape in a string is not supported");
    } else if (!skip("\n")) {
      text += '\\';
    }
  }

  std::string_view source_;
  std::vector<Token> tokens_;
  size_t at_ = 0, counted_ = 0;
  int line_ = 1;
  int depth_ = 0;  // Of brackets, within which a tag cannot close.
};

}  // namespace

std::vector<Token> lex(std::string_view source) { return Lexer(with_plain_newlines(source)).run(); }

}  // namespace xg::text::jinja
