#include <algorithm>
#include <span>
#include <utility>

#include "tasks/text/template/lexer.h"
#include "tasks/text/template/syntax.h"

namespace xg::text::jinja {
namespace {

using Words = std::initializer_list<std::string_view>;

template <typename... Nodes>
std::vector<Node> parts_of(Nodes... nodes) {
  std::vector<Node> parts;
  (parts.push_back(std::move(nodes)), ...);
  return parts;
}

// The rules that build one expression from tokens.
class ExpressionParser {
 public:
  explicit ExpressionParser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

 protected:
  // Limits the parser's recursion.
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser) : depth_(parser.depth_) {
      if (++depth_ > 40) syntax_error(parser.next().line, "it is nested too deeply");
    }
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  const Token& next(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  bool sees(Words words, size_t ahead = 0) const {
    const Token& token = next(ahead);
    return (token.kind == Token::kName || token.kind == Token::kSign) && std::ranges::count(words, token.text) > 0;
  }
  const std::string& take() { return tokens_[at_++].text; }
  bool skip(std::string_view word) { return sees({word}) && ++at_; }
  [[noreturn]] void expected(std::string_view what) const {
    syntax_error(
        next().line, "expected ", what, ", not ",
        next().kind == Token::kEnd
            ? "the end"
            : cat('\'', next().kind > Token::kString || next().kind == Token::kName ? next().text : "text", '\''));
  }
  void expect(std::string_view word) {
    if (!skip(word)) expected(cat('\'', word, '\''));
  }
  std::string name() {
    if (next().kind != Token::kName) expected("a name");
    return take();
  }

  Node make(Node::Kind kind, std::string text, std::vector<Node> parts = {}) const {
    int height = 0;
    for (const Node& part : parts) height = std::max(height, part.height + 1);
    if (height > 200) syntax_error(next().line, "it is nested too deeply");
    return {kind, tokens_[at_ - (at_ > 0)].line, height, std::move(text), std::move(parts)};
  }

  // One element, or a tuple if commas follow.
  template <typename Element>
  Node tuple_of(const Element& element) {
    std::vector<Node> parts = parts_of(element());
    if (!sees({","})) return std::move(parts[0]);
    while (skip(",") && !sees({")", "%}", "}}", "in", "="})) parts.push_back(element());
    return make(Node::kTuple, "", std::move(parts));
  }

  Node expressions() {
    return tuple_of([&] { return expression(); });
  }

  Node expression() {
    Node value = disjunction();
    while (skip("if")) {
      const Nesting nesting(*this);
      Node condition = disjunction();
      Node otherwise = skip("else") ? expression() : Node();
      value = make(Node::kChoice, "", parts_of(std::move(condition), std::move(value), std::move(otherwise)));
    }
    return value;
  }

  Node disjunction() { return operation(0); }

  // `| name(arguments)`, after the bar.
  Node filter(Node subject) {
    std::string filter_name = name();
    std::vector<Node> parts = parts_of(std::move(subject));
    if (skip("(")) add_arguments(parts);
    return make(Node::kFilter, std::move(filter_name), std::move(parts));
  }

  // Up to and including `closing`.
  template <typename Element>
  void each_until(std::string_view closing, const Element& element) {
    const Nesting nesting(*this);
    while (!skip(closing)) {
      element();
      if (!sees({closing})) expect(",");
    }
  }

 private:
  // From the loosest binding to the tightest.
  Node operation(size_t level) {
    static constexpr std::string_view kSigns[][4] = {{"or"}, {"and"}, {}, {"+", "-"}, {"~"}, {"*", "/", "//", "%"},
                                                     {"**"}};
    if (level == std::size(kSigns)) return filtered(signed_value());
    if (level == 2) return negation();
    Node value = operation(level + 1);
    for (const auto& signs = kSigns[level]; sees({signs[0], signs[1], signs[2], signs[3]});) {
      std::string sign = take();
      const Node::Kind kind = level == 0 ? Node::kOr : level == 1 ? Node::kAnd : Node::kOperator;
      value = make(kind, std::move(sign), parts_of(std::move(value), operation(level + 1)));
    }
    return value;
  }

  Node negation() {
    if (skip("not")) {
      const Nesting nesting(*this);
      return make(Node::kNot, "", parts_of(negation()));
    }
    std::vector<Node> parts = parts_of(operation(3));
    while (sees({"==", "!=", "<", "<=", ">", ">=", "in"}) || (sees({"not"}) && sees({"in"}, 1))) {
      std::string sign = skip("not") ? "not " + take() : take();
      parts.push_back(make(Node::kKeyword, std::move(sign), parts_of(operation(3))));
    }
    return parts.size() == 1 ? std::move(parts[0]) : make(Node::kComparison, "", std::move(parts));
  }

  Node signed_value() {
    if (!sees({"-", "+"})) return with_suffixes(primary());
    const Nesting nesting(*this);
    Node unit = make(Node::kInteger, take() == "-" ? "-1" : "1");
    return make(Node::kOperator, "sign", parts_of(std::move(unit), signed_value()));
  }

  Node primary() {
    const Token::Kind kind = next().kind;
    if (kind == Token::kName) return make(Node::kName, take());
    if (kind == Token::kInteger || kind == Token::kFloat) {
      return make(kind == Token::kFloat ? Node::kFloat : Node::kInteger, take());
    }
    if (kind == Token::kString) {
      std::string text;
      while (next().kind == Token::kString) text += take();
      return make(Node::kString, std::move(text));
    }
    std::vector<Node> parts;
    if (skip("[")) {
      each_until("]", [&] { parts.push_back(expression()); });
      return make(Node::kList, "", std::move(parts));
    }
    if (skip("{")) {
      each_until("}", [&] {
        parts.push_back(expression());
        expect(":");
        parts.push_back(expression());
      });
      return make(Node::kDict, "", std::move(parts));
    }
    if (!skip("(")) expected("a value");
    const Nesting nesting(*this);
    Node inner = sees({")"}) ? make(Node::kTuple, "") : expressions();
    expect(")");
    return inner;
  }

  Node with_suffixes(Node value) {
    while (sees({".", "[", "("})) {
      std::vector<Node> parts = parts_of(std::move(value));
      if (skip("(")) {
        add_arguments(parts);
        value = make(Node::kCall, "", std::move(parts));
      } else if (skip("[")) {
        value = subscript(std::move(parts));
      } else if (take(); next().kind == Token::kInteger) {
        parts.push_back(primary());
        value = make(Node::kItem, "", std::move(parts));
      } else {
        value = make(Node::kAttribute, name(), std::move(parts));
      }
    }
    return value;
  }

  Node subscript(std::vector<Node> parts) {
    const Nesting nesting(*this);
    if (sees({"]"})) expected("a value");
    do {
      parts.push_back(sees({":", "]"}) ? Node() : expression());
    } while (parts.size() < 4 && skip(":"));
    expect("]");
    if (parts.size() == 2) return make(Node::kItem, "", std::move(parts));
    parts.resize(4);
    return make(Node::kSlice, "", std::move(parts));
  }

  void add_arguments(std::vector<Node>& parts) {
    each_until(")", [&] {
      if (!sees({"="}, 1)) return parts.push_back(expression());
      std::string keyword = name();
      take();
      parts.push_back(make(Node::kKeyword, std::move(keyword), parts_of(expression())));
    });
  }

  Node filtered(Node value) {
    while (sees({"|", "is"})) value = take() == "|" ? filter(std::move(value)) : test(std::move(value));
    return value;
  }

  Node test(Node subject) {
    const bool is_negated = skip("not");
    std::string test_name = name();
    std::vector<Node> parts = parts_of(std::move(subject));
    if (skip("(")) {
      add_arguments(parts);
    } else if (next().kind == Token::kSign ? sees({"[", "{"}) : !sees({"else", "or", "and"})) {
      parts.push_back(with_suffixes(primary()));
    }
    Node result = make(Node::kTest, std::move(test_name), std::move(parts));
    return is_negated ? make(Node::kNot, "", parts_of(std::move(result))) : std::move(result);
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
};

class StatementParser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  // Up to a tag that starts with one of `ends`, whose word comes next. Without any, up to the end.
  Node body(Words ends) {
    const Nesting nesting(*this);
    std::vector<Node> parts;
    while (next().kind != Token::kEnd) {
      if (next().kind == Token::kData) {
        parts.push_back(output(make(Node::kString, take())));
      } else if (skip("{{")) {
        parts.push_back(output(expressions()));
        expect("}}");
      } else if (expect("{%"); sees(ends)) {
        return make(Node::kBody, "", std::move(parts));
      } else {
        parts.push_back(statement());
        expect("%}");
      }
    }
    if (ends.size() > 0) expected(cat('\'', *std::rbegin(ends), '\''));
    return make(Node::kBody, "", std::move(parts));
  }

 private:
  Node output(Node value) { return make(Node::kOutput, "", parts_of(std::move(value))); }

  Node block(Words ends) {
    skip(":");
    expect("%}");
    return body(ends);
  }

  // A block that no `break` may leave, with its last word.
  Node closed_block(Node::Kind kind, std::string_view end) {
    const bool was_in_loop = std::exchange(is_in_loop_, false);
    Node content = block({end});
    is_in_loop_ = was_in_loop;
    take();
    return make(kind, "", parts_of(std::move(content)));
  }

  Node statement() {
    if (skip("if")) return conditional();
    if (skip("for")) return loop();
    if (skip("set")) return assignment();
    if (skip("macro")) return macro();
    if (skip("generation")) return closed_block(Node::kScope, "endgeneration");
    if (skip("filter")) return output(captured(filter(Node()), "endfilter"));
    if (is_in_loop_ && skip("break")) return make(Node::kBreak, "");
    if (is_in_loop_ && skip("continue")) return make(Node::kContinue, "");
    syntax_error(next().line, "the tag '", name(), "' is out of place, or not supported");
  }

  Node conditional() {
    std::vector<Node> parts;
    do {
      parts.push_back(tuple_of([&] { return disjunction(); }));
      parts.push_back(block({"elif", "else", "endif"}));
    } while (skip("elif"));
    if (skip("else")) parts.push_back(block({"endif"}));
    take();
    return make(Node::kIf, "", std::move(parts));
  }

  Node target() {
    const Nesting nesting(*this);
    return tuple_of([&] {
      if (!skip("(")) {
        Node variable = make(Node::kName, name());
        return skip(".") ? make(Node::kAttribute, name(), parts_of(std::move(variable))) : std::move(variable);
      }
      Node inner = target();
      expect(")");
      return inner;
    });
  }

  Node loop() {
    std::vector<Node> parts = parts_of(target());
    expect("in");
    parts.push_back(tuple_of([&] { return disjunction(); }));
    parts.push_back(skip("if") ? expression() : Node());
    const bool was_in_loop = std::exchange(is_in_loop_, true);
    parts.push_back(block({"else", "endfor"}));
    is_in_loop_ = was_in_loop;
    parts.push_back(skip("else") ? block({"endfor"}) : make(Node::kBody, ""));
    take();
    return make(Node::kFor, "", std::move(parts));
  }

  // `filters` wrap a place for the block's output.
  Node captured(Node filters, std::string_view end) {
    while (skip("|")) filters = filter(std::move(filters));
    Node content = closed_block(Node::kCaptured, end);
    Node* place = &filters;
    for (; place->kind == Node::kFilter; place = place->parts.data()) place->height += content.height;
    *place = std::move(content);
    return filters;
  }

  Node assignment() {
    std::vector<Node> parts = parts_of(target());
    parts.push_back(skip("=") ? expressions() : captured(Node(), "endset"));
    return make(Node::kSet, "", std::move(parts));
  }

  Node macro() {
    std::string macro_name = name();
    std::vector<Node> parts(1);
    expect("(");
    each_until(")", [&] {
      std::string parameter = name();
      parts.push_back(make(Node::kKeyword, std::move(parameter), parts_of(skip("=") ? expression() : Node())));
    });
    parts[0] = closed_block(Node::kCaptured, "endmacro");
    return make(Node::kMacro, std::move(macro_name), std::move(parts));
  }

  bool is_in_loop_ = false;
};

}  // namespace

Node parse(std::string_view source) { return StatementParser(lex(source)).body({}); }

}  // namespace xg::text::jinja
