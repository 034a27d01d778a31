#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace xg::graph {

struct SizeAtom;

// Values for symbols, by name.
using Bindings = std::map<std::string, int64_t>;

// An integer expression over named symbols, kept as a polynomial in canonical form, so == sees through rearrangement.
// Arithmetic that overflows throws.
class Size {
 public:
  struct Term {
    int64_t coefficient;
    std::vector<std::shared_ptr<const SizeAtom>> factors;  // Sorted by their text.
  };

  Size(int64_t value = 0) : constant_(value) {}
  // `max` is INT64_MAX if unbounded. Symbols with one name are one symbol.
  static Size symbol(const std::string& name, int64_t min, int64_t max, int64_t example, bool is_from_data = false);

  bool is_static() const { return terms_ == nullptr; }
  // Then its example is made up, and need not meet any condition.
  bool is_from_data() const;
  int64_t value() const;  // Refuses a size that is not static.
  int64_t example() const;
  int64_t evaluate(const Bindings& bindings) const;
  // Bounds that hold over the symbols' ranges, though perhaps not tightly. INT64_MIN and INT64_MAX mean none.
  int64_t lowest() const;
  int64_t highest() const;
  std::string text() const;
  size_t hash() const;

  // The size is constant() plus its terms.
  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const;

  friend bool operator==(const Size& a, const Size& b);
  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a) { return Size(0) - a; }

  static Size from_terms(int64_t constant, std::vector<Term> terms);

 private:
  struct Terms;

  int64_t constant_;
  std::shared_ptr<const Terms> terms_;
};

// A factor that a polynomial cannot express.
struct SizeAtom {
  enum class Kind : uint8_t { kSymbol, kFloorDivide, kModulo, kMinimum, kMaximum, kScale };

  Kind kind = Kind::kSymbol;
  std::string text;  // Canonical. A symbol's name.
  Size a;
  Size b;
  double factor = 0;
  int64_t lowest = 0;
  int64_t highest = 0;
  int64_t example = 0;
  bool is_from_data = false;
};

// By name.
using SymbolSet = std::map<std::string, std::shared_ptr<const SizeAtom>>;
void collect_symbols(const Size& size, SymbolSet& symbols);

// Division rounds as in Python.
Size floor_divide(const Size& a, const Size& b);
Size ceil_divide(const Size& a, const Size& b);
Size modulo(const Size& a, const Size& b);
Size minimum(const Size& a, const Size& b);
Size maximum(const Size& a, const Size& b);
Size scaled(const Size& a, double factor);  // a * factor in double, truncated.
// a / b, if the polynomials show that it divides exactly.
std::optional<Size> exact_quotient(const Size& a, const Size& b);

// Conditions are sizes that are 1 or 0. Multiply for "and", take the maximum for "or", and subtract from 1 for "not".
Size at_most(const Size& a, const Size& b);
Size equals(const Size& a, const Size& b);

using Shape = std::vector<Size>;

Size element_count(const Shape& shape);
bool is_static(const Shape& shape);
Shape to_shape(const std::vector<int64_t>& sizes);
std::vector<int64_t> static_sizes(const Shape& shape);  // Refuses a shape that is not static.
std::vector<int64_t> evaluate(const Shape& shape, const Bindings& bindings);
std::string text(const Shape& shape);

}  // namespace xg::graph
