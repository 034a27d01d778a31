#include "graph/size.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <utility>

#include "base/checked.h"
#include "base/error.h"

namespace xg::graph {

struct Size::Terms {
  std::vector<Term> terms;
  std::string text;
};

namespace {

using Kind = SizeAtom::Kind;
using Term = Size::Term;

// Nested expressions can double in length at each level.
constexpr size_t kMaxTextLength = 16384;

int64_t or_overflow(std::optional<int64_t> result) {
  if (!result) refuse("a size overflows 64 bits");
  return *result;
}
int64_t plus(int64_t a, int64_t b) { return or_overflow(checked_add(a, b)); }
int64_t times(int64_t a, int64_t b) { return or_overflow(checked_mul(a, b)); }

int64_t apply(Kind kind, int64_t a, int64_t b, double factor) {
  switch (kind) {
    case Kind::kFloorDivide:
    case Kind::kModulo:
      if (b == 0) refuse("a size is divided by 0");
      if (b == -1) return kind == Kind::kModulo ? 0 : times(a, -1);
      return kind == Kind::kModulo ? floor_mod(a, b) : floor_div(a, b);
    case Kind::kMinimum:
      return std::min(a, b);
    case Kind::kMaximum:
      return std::max(a, b);
    default:
      const double product = static_cast<double>(a) * factor;
      return or_overflow(std::abs(product) < 0x1p63 ? std::optional(static_cast<int64_t>(product)) : std::nullopt);
  }
}

// An interval in doubles, which are exact for real sizes and have infinities.
struct Range {
  double low;
  double high;
};

constexpr double kExactLimit = 0x1p52;

Range make_range(int64_t low, int64_t high) {
  const auto widen = [](int64_t bound) { return static_cast<double>(bound); };
  return {widen(low) < -kExactLimit ? -HUGE_VAL : std::min(widen(low), kExactLimit),
          widen(high) > kExactLimit ? HUGE_VAL : std::max(widen(high), -kExactLimit)};
}
int64_t low_bound(double low) {
  return low >= -kExactLimit ? static_cast<int64_t>(std::min(low, kExactLimit)) : INT64_MIN;
}
int64_t high_bound(double high) {
  return high <= kExactLimit ? static_cast<int64_t>(std::max(high, -kExactLimit)) : INT64_MAX;
}

Range operator*(Range a, Range b) {
  const auto product = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto corners = {product(a.low, b.low), product(a.low, b.high), product(a.high, b.low), product(a.high, b.high)};
  return {std::min(corners), std::max(corners)};
}

Range range_of(const Size& size) {
  Range sum = make_range(size.constant(), size.constant());
  for (const Term& term : size.terms()) {
    Range product = make_range(term.coefficient, term.coefficient);
    for (const auto& atom : term.factors) product = product * make_range(atom->lowest, atom->highest);
    sum = {sum.low + product.low, sum.high + product.high};
  }
  return sum;
}

Range atom_range(Kind kind, Range a, Range b, double factor) {
  constexpr Range kAny = {-HUGE_VAL, HUGE_VAL};
  switch (kind) {
    case Kind::kFloorDivide:
      if (b.low < 1) return kAny;
      return {std::floor(a.low / (a.low < 0 ? b.low : b.high)), std::floor(a.high / (a.high < 0 ? b.high : b.low))};
    case Kind::kModulo:
      return b.low < 1 ? kAny : Range{0, b.high - 1};
    case Kind::kMinimum:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Kind::kMaximum:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    default:
      const Range product = a * Range{factor, factor};
      return {std::trunc(product.low), std::trunc(product.high)};
  }
}

Size from_atom(SizeAtom atom) {
  if (atom.lowest == atom.highest) return atom.lowest;
  return Size::from_terms(0, {{1, {std::make_shared<const SizeAtom>(std::move(atom))}}});
}

Size compound(Kind kind, const Size& a, const Size& b, double factor, std::string text) {
  if (a.is_static() && b.is_static()) return apply(kind, a.value(), b.value(), factor);
  const Range range = atom_range(kind, range_of(a), range_of(b), factor);
  const bool is_from_data = a.is_from_data() || b.is_from_data();
  const bool divides = kind == Kind::kFloorDivide || kind == Kind::kModulo;
  const int64_t example =
      is_from_data && divides && b.example() == 0 ? 0 : apply(kind, a.example(), b.example(), factor);
  return from_atom(
      {kind, std::move(text), a, b, factor, low_bound(range.low), high_bound(range.high), example, is_from_data});
}

std::string grouped(const Size& size) {
  const bool single = size.is_static() || (size.constant() == 0 && size.terms().size() == 1 &&
                                           size.terms()[0].coefficient == 1 && size.terms()[0].factors.size() == 1);
  return single ? size.text() : cat("(", size.text(), ")");
}

std::string factors_text(const Term& term) {
  std::string text;
  for (const auto& atom : term.factors) text += (text.empty() ? "" : "*") + atom->text;
  return text;
}

template <typename AtomValue>
int64_t sum_terms(const Size& size, const AtomValue& value_of) {
  int64_t sum = size.constant();
  for (const Term& term : size.terms()) {
    int64_t product = term.coefficient;
    for (const auto& atom : term.factors) product = times(product, value_of(*atom));
    sum = plus(sum, product);
  }
  return sum;
}

std::vector<Term> all_terms(const Size& size) {
  std::vector<Term> terms = size.terms();
  if (size.constant() != 0) terms.push_back({size.constant(), {}});
  return terms;
}

std::optional<Term> divide_term(Term term, const Term& divisor) {
  if (apply(Kind::kModulo, term.coefficient, divisor.coefficient, 0) != 0) return std::nullopt;
  term.coefficient = apply(Kind::kFloorDivide, term.coefficient, divisor.coefficient, 0);
  for (const auto& wanted : divisor.factors) {
    const auto found = std::find_if(term.factors.begin(), term.factors.end(),
                                    [&](const auto& atom) { return atom->text == wanted->text; });
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

// a = whole * divisor + rest, taking out of `rest` all that divides.
std::pair<Size, Size> split_multiples(const Size& a, int64_t divisor) {
  std::vector<Term> multiples;
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) multiples.push_back({term.coefficient / divisor, term.factors});
  }
  const Size whole = Size::from_terms(floor_div(a.constant(), divisor), std::move(multiples));
  return {whole, a - whole * divisor};
}

Size extreme(Kind kind, const Size& a, const Size& b) {
  const bool wants_lower = kind == Kind::kMinimum;
  const Range first = range_of(a);
  const Range second = range_of(b);
  if (a.is_static() && b.is_static()) return apply(kind, a.value(), b.value(), 0);
  // Slices end at the largest int64, which no size reaches.
  if (first.high <= second.low || b == INT64_MAX || a == INT64_MIN) return wants_lower ? a : b;
  if (second.high <= first.low || a == INT64_MAX || b == INT64_MIN) return wants_lower ? b : a;
  const Range difference = range_of(a - b);
  if (difference.high <= 0) return wants_lower ? a : b;
  if (difference.low >= 0) return wants_lower ? b : a;
  const bool swap = b.text() < a.text();
  const Size& left = swap ? b : a;
  const Size& right = swap ? a : b;
  return compound(kind, left, right, 0, cat(wants_lower ? "min(" : "max(", left.text(), ", ", right.text(), ")"));
}

}  // namespace

Size Size::symbol(const std::string& name, int64_t min, int64_t max, int64_t example, bool is_from_data) {
  XG_REQUIRE(min <= max, "the range of size ", name, " is empty");
  return from_atom({Kind::kSymbol, name, 0, 0, 0, min, max, example, is_from_data});
}

bool Size::is_from_data() const {
  return std::ranges::any_of(
      terms(), [](const Term& term) { return std::ranges::any_of(term.factors, &SizeAtom::is_from_data); });
}

void collect_symbols(const Size& size, SymbolSet& symbols) {
  for (const Term& term : size.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Kind::kSymbol) symbols.emplace(atom->text, atom);
      collect_symbols(atom->a, symbols);
      collect_symbols(atom->b, symbols);
    }
  }
}

Size Size::from_terms(int64_t constant, std::vector<Term> terms) {
  std::map<std::string, Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = plus(constant, term.coefficient);
      continue;
    }
    std::sort(term.factors.begin(), term.factors.end(), [](const auto& a, const auto& b) { return a->text < b->text; });
    const auto [entry, added] = merged.try_emplace(factors_text(term), term);
    if (!added) entry->second.coefficient = plus(entry->second.coefficient, term.coefficient);
  }
  Terms sum;
  for (auto& [text, term] : merged) {
    if (term.coefficient == 0) continue;
    if (!sum.text.empty()) sum.text += " + ";
    sum.text += term.coefficient == 1 ? text : cat(term.coefficient, "*", text);
    sum.terms.push_back(std::move(term));
  }
  if (sum.text.size() > kMaxTextLength) refuse("a size expression is longer than ", kMaxTextLength, " characters");
  Size size(constant);
  if (!sum.terms.empty()) size.terms_ = std::make_shared<const Terms>(std::move(sum));
  return size;
}

const std::vector<Term>& Size::terms() const {
  static const std::vector<Term> kNone;
  return terms_ ? terms_->terms : kNone;
}

int64_t Size::value() const {
  if (!is_static()) refuse("size ", text(), " must be static here");
  return constant_;
}

int64_t Size::example() const {
  return sum_terms(*this, [](const SizeAtom& atom) { return atom.example; });
}

int64_t Size::evaluate(const Bindings& bindings) const {
  return sum_terms(*this, [&](const SizeAtom& atom) {
    if (atom.kind != Kind::kSymbol)
      return apply(atom.kind, atom.a.evaluate(bindings), atom.b.evaluate(bindings), atom.factor);
    const auto found = bindings.find(atom.text);
    if (found == bindings.end()) refuse("no input gives the size ", atom.text);
    return found->second;
  });
}

int64_t Size::lowest() const { return is_static() ? constant_ : low_bound(range_of(*this).low); }
int64_t Size::highest() const { return is_static() ? constant_ : high_bound(range_of(*this).high); }

std::string Size::text() const {
  if (is_static()) return std::to_string(constant_);
  if (constant_ == 0) return terms_->text;
  return constant_ > 0 ? cat(terms_->text, " + ", constant_)
                       : cat(terms_->text, " - ", 0 - static_cast<uint64_t>(constant_));
}

size_t Size::hash() const {
  return static_cast<size_t>(constant_) ^ (terms_ ? std::hash<std::string>()(terms_->text) : 0);
}

bool operator==(const Size& a, const Size& b) {
  return a.constant_ == b.constant_ &&
         (a.terms_ == b.terms_ || (a.terms_ && b.terms_ && a.terms_->text == b.terms_->text));
}

Size operator+(const Size& a, const Size& b) {
  if (a.is_static() || b.is_static()) {
    Size sum = a.is_static() ? b : a;
    sum.constant_ = plus(a.constant_, b.constant_);
    return sum;
  }
  std::vector<Term> terms = a.terms();
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return Size::from_terms(plus(a.constant_, b.constant_), std::move(terms));
}

Size operator-(const Size& a, const Size& b) { return a == b ? Size(0) : a + b * Size(-1); }

Size operator*(const Size& a, const Size& b) {
  if (a.is_static() && b.is_static()) return times(a.constant_, b.constant_);
  if (a == 1) return b;
  if (b == 1) return a;
  if (a.terms().size() * b.terms().size() > kMaxTextLength) refuse("a size expression has too many terms");
  std::vector<Term> products;
  for (const Term& left : all_terms(a)) {
    for (Term right : all_terms(b)) {
      right.coefficient = times(right.coefficient, left.coefficient);
      right.factors.insert(right.factors.end(), left.factors.begin(), left.factors.end());
      products.push_back(std::move(right));
    }
  }
  return Size::from_terms(0, std::move(products));
}

std::optional<Size> exact_quotient(const Size& a, const Size& b) {
  if (b == 0) return std::nullopt;
  if (a == b) return Size(1);
  // Long division, each time by the divisor's term of the highest degree.
  const auto leading = [](const Size& size) {
    const std::vector<Term> terms = all_terms(size);
    return *std::max_element(terms.begin(), terms.end(),
                             [](const Term& x, const Term& y) { return x.factors.size() < y.factors.size(); });
  };
  const Term divisor = leading(b);
  Size quotient = 0;
  Size rest = a;
  for (size_t budget = a.terms().size() + 8; rest != 0; --budget) {
    const std::optional<Term> term = budget > 0 ? divide_term(leading(rest), divisor) : std::nullopt;
    if (!term) return std::nullopt;
    const Size part = Size::from_terms(0, {*term});
    quotient = quotient + part;
    rest = rest - part * b;
  }
  return quotient;
}

Size floor_divide(const Size& a, const Size& b) {
  if (a.is_static() && b.is_static()) return apply(Kind::kFloorDivide, a.value(), b.value(), 0);
  if (const auto quotient = exact_quotient(a, b)) return *quotient;
  if (!b.is_static() || b.value() <= 0)
    return compound(Kind::kFloorDivide, a, b, 0, cat("(", grouped(a), "//", grouped(b), ")"));
  auto [whole, rest] = split_multiples(a, b.value());
  Size divisor = b;
  // (x // c + k) // d is (x + k * c) // (c * d), which keeps a chain of strided layers flat.
  if (rest.terms().size() == 1 && rest.terms()[0].coefficient == 1 && rest.terms()[0].factors.size() == 1) {
    const std::shared_ptr<const SizeAtom> inner = rest.terms()[0].factors[0];
    if (inner->kind == Kind::kFloorDivide && inner->b.is_static() && inner->b.value() > 0) {
      rest = inner->a + inner->b * rest.constant();
      divisor = inner->b * b;
    }
  }
  return whole + compound(Kind::kFloorDivide, rest, divisor, 0, cat("(", grouped(rest), "//", divisor.text(), ")"));
}

Size ceil_divide(const Size& a, const Size& b) {
  if (const auto quotient = exact_quotient(a, b)) return *quotient;
  return b.lowest() > 0 ? floor_divide(a + b - 1, b) : -floor_divide(-a, b);
}

Size modulo(const Size& a, const Size& b) {
  if (exact_quotient(a, b)) return 0;
  const Size rest = b.is_static() && b.value() > 0 ? split_multiples(a, b.value()).second : a;
  if (rest.lowest() >= 0 && rest.highest() < b.lowest()) return rest;
  return compound(Kind::kModulo, rest, b, 0, cat("(", grouped(rest), "%", grouped(b), ")"));
}

Size minimum(const Size& a, const Size& b) { return extreme(Kind::kMinimum, a, b); }
Size maximum(const Size& a, const Size& b) { return extreme(Kind::kMaximum, a, b); }

Size scaled(const Size& a, double factor) {
  if (!std::isfinite(factor)) refuse("a size is scaled by ", factor);
  if (factor == std::trunc(factor) && std::abs(factor) < 0x1p31) return a * static_cast<int64_t>(factor);
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.17g", factor);
  return compound(Kind::kScale, a, 0, factor, cat("int(", grouped(a), "*", digits.data(), ")"));
}

Size at_most(const Size& a, const Size& b) {
  if (a.is_static() && b.is_static()) return a.value() <= b.value() ? 1 : 0;
  if (b == INT64_MAX || a == INT64_MIN) return 1;
  if (a == INT64_MAX || b == INT64_MIN) return 0;
  return minimum(maximum(b - a + 1, 0), 1);
}

Size equals(const Size& a, const Size& b) { return at_most(a, b) * at_most(b, a); }

Size element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), Size(1), std::multiplies<>());
}

bool is_static(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](const Size& size) { return size.is_static(); });
}

Shape to_shape(const std::vector<int64_t>& sizes) { return {sizes.begin(), sizes.end()}; }

std::vector<int64_t> static_sizes(const Shape& shape) {
  std::vector<int64_t> sizes;
  sizes.reserve(shape.size());
  for (const Size& size : shape) sizes.push_back(size.value());
  return sizes;
}

std::vector<int64_t> evaluate(const Shape& shape, const Bindings& bindings) {
  std::vector<int64_t> sizes;
  sizes.reserve(shape.size());
  for (const Size& size : shape) sizes.push_back(size.evaluate(bindings));
  return sizes;
}

std::string text(const Shape& shape) {
  std::vector<std::string> parts;
  parts.reserve(shape.size());
  for (const Size& size : shape) parts.push_back(size.text());
  return cat("[", join(parts, ", "), "]");
}

}  // namespace xg::graph
