#include "importers/pt2/expression.h"

#include <cctype>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "importers/pt2/quantity.h"

namespace xg::importers::pt2 {
namespace {

constexpr int kMaxDepth = 100;
constexpr size_t kMaxLength = size_t{1} << 16;

struct Operator {
  std::string_view token;
  int precedence;
};

// Python's, with longer tokens before their prefixes.
constexpr Operator kOperators[] = {{"or", 1},  {"and", 2}, {"==", 4}, {"!=", 4}, {"<=", 4}, {">=", 4},
                                   {"<", 4},   {">", 4},   {"|", 5},  {"&", 6},  {"+", 7},  {"-", 7},
                                   {"**", 10}, {"*", 8},   {"//", 8}, {"/", 8},  {"%", 8}};
constexpr int kNotPrecedence = 3;
constexpr int kComparisonPrecedence = 4;
constexpr int kNegationPrecedence = 9;

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

class Parser {
 public:
  Parser(std::string_view text, const Scope& scope) : rest_(text), scope_(scope) {}

  graph::Size parse() {
    if (rest_.size() > kMaxLength) refuse("a size expression is too long");
    const Quantity result = expression(0);
    if (peek() != '\0') unexpected();
    return result.whole();
  }

 private:
  // Takes the operators that bind more tightly than `floor`.
  Quantity expression(int floor) {
    if (++depth_ > kMaxDepth) refuse("a size expression is nested too deeply");
    Quantity left = operand();
    for (bool compared = false; const Operator* next = next_operator();) {
      if (next->precedence <= floor) break;
      if (next->precedence == kComparisonPrecedence && std::exchange(compared, true)) unexpected();
      accept(next->token);
      left = apply_function(next->token, {left, expression(std::min(next->precedence, kNegationPrecedence))});
    }
    --depth_;
    return left;
  }

  Quantity operand() {
    if (accept("not")) return apply_function("not", {expression(kNotPrecedence)});
    if (accept("-")) return apply_function("-", {expression(kNegationPrecedence)});
    if (accept("(")) {
      Quantity inner = expression(0);
      expect(")");
      return inner;
    }
    if (peek() == '\'') return number(quoted());  // Float('1.5')
    if (std::isdigit(static_cast<unsigned char>(peek())) != 0) return number(word());
    const std::string name(word());
    if (name == "True" || name == "true") return {1};
    if (name == "False" || name == "false") return {0};
    if (name == "L") return {argument()};
    if (!accept("(")) return {scope_.symbol(name)};
    if (name == "Symbol") {
      const std::string symbol(quoted());
      operands_after_first();
      return {scope_.symbol(symbol)};
    }
    const Quantity first = expression(0);
    std::vector<Quantity> operands = operands_after_first();
    operands.insert(operands.begin(), first);
    return apply_function(name, operands);
  }

  // Up to the closing parenthesis. Keyword arguments are SymPy's assumptions, which change no value.
  std::vector<Quantity> operands_after_first() {
    std::vector<Quantity> operands;
    while (accept(",")) {
      const std::string_view start = rest_;
      const bool is_keyword = is_word_letter(peek()) && !word().empty() && accept("=") && peek() != '=';
      if (!is_keyword) rest_ = start;
      const Quantity value = expression(0);
      if (!is_keyword) operands.push_back(value);
    }
    expect(")");
    return operands;
  }

  graph::Size argument() {
    LeafPath path;
    while (true) {
      if (accept(".size()[") || accept(".shape[")) {
        const int64_t axis = number(word()).whole().value();
        expect("]");
        return scope_.argument(path, axis);
      }
      if (accept("[")) {
        path.emplace_back(peek() == '\'' ? quoted() : word());
        expect("]");
      } else if (accept(".")) {
        path.emplace_back(word(false));
      } else {
        return scope_.argument(path, -1);
      }
    }
  }

  Quantity number(std::string_view text) const {
    int64_t integer = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), integer);
    if (error == std::errc() && end == text.data() + text.size()) return {integer};
    return Quantity::from_real(Json::parse(text, "a number in a size expression").real());
  }

  std::string_view word(bool with_dots = true) {
    peek();
    size_t length = 0;
    while (length < rest_.size() && (is_word_letter(rest_[length]) || (with_dots && rest_[length] == '.'))) ++length;
    if (length == 0) unexpected();
    return take(length);
  }

  std::string_view quoted() {
    expect("'");
    const std::string_view text = take(std::min(rest_.find('\''), rest_.size()));
    expect("'");
    return text;
  }

  const Operator* next_operator() {
    for (const Operator& candidate : kOperators) {
      if (is_next(candidate.token)) return &candidate;
    }
    return nullptr;
  }

  char peek() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_.front();
  }
  bool is_next(std::string_view token) {
    if (peek() == '\0' || !rest_.starts_with(token)) return false;
    return !is_word_letter(token.back()) || rest_.size() == token.size() || !is_word_letter(rest_[token.size()]);
  }
  bool accept(std::string_view token) { return is_next(token) && !take(token.size()).empty(); }
  void expect(std::string_view token) {
    if (!accept(token)) unexpected();
  }
  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return taken;
  }
  [[noreturn]] void unexpected() const { refuse("a size expression cannot be read at \"", rest_.substr(0, 40), '"'); }

  std::string_view rest_;
  const Scope& scope_;
  int depth_ = 0;
};

}  // namespace

graph::Size parse_expression(std::string_view text, const Scope& scope) { return Parser(text, scope).parse(); }

}  // namespace xg::importers::pt2
