#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "base/checked.h"
#include "tasks/text/template/builtins.h"
#include "tasks/text/template/printing.h"

namespace xg::text::jinja {
namespace {

int64_t whole_arithmetic(std::string_view sign, int64_t a, int64_t b) {
  int64_t result = 1;
  bool overflows = false;
  if (sign == "+") {
    overflows = add_overflows(a, b, &result);
  } else if (sign == "-") {
    overflows = sub_overflows(a, b, &result);
  } else if (sign == "*") {
    overflows = mul_overflows(a, b, &result);
  } else if (sign == "**") {
    for (; b > 0 && !overflows; --b, Budget::spend(4)) overflows = mul_overflows(result, a, &result);
  } else if (overflows = a == INT64_MIN && b == -1; !overflows) {
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    result = sign == "//" ? a / b - rounded_up : a % b + rounded_up * b;
  }
  if (overflows) refuse("an integer has more than 64 bits");
  return result;
}

Value arithmetic(std::string_view sign, const Value& a, const Value& b) {
  const double x = a.real(), y = b.real();
  if (y == 0 && (sign[0] == '/' || sign == "%")) fault("it divides by zero");
  if (a.is_whole() && b.is_whole() && sign != "/" && (sign != "**" || y >= 0)) {
    return whole_arithmetic(sign, a.integer(), b.integer());
  }
  if (sign == "%" || sign == "//") {
    double rest = std::fmod(x, y);
    rest = rest == 0 ? std::copysign(0.0, y) : (rest < 0) != (y < 0) ? rest + y : rest;
    return sign == "%" ? rest : std::round((x - rest) / y);
  }
  return sign == "+" ? x + y : sign == "-" ? x - y : sign == "*" ? x * y : sign == "/" ? x / y : std::pow(x, y);
}

Value concatenate(const Value& a, const Value& b) {
  if (a.is_sequence()) {
    if (a.type() != b.type()) b.is_not("the same kind of sequence");
    Items items = a.iterate();
    items.insert(items.end(), b.object().items.begin(), b.object().items.end());
    return {a.type(), std::move(items)};
  }
  const bool is_markup = a.is_markup || b.is_markup;
  Text text;
  text.reserve(a.length() + b.text().size());
  for (const Value* part : {&a, &b}) {
    is_markup && !part->is_markup ? append(text, escape_html(part->text())) : append(text, part->text());
  }
  Value joined = std::move(text);
  joined.is_markup = is_markup;
  return joined;
}

Value repeat(const Value& part, int64_t count) {
  Object all;
  for (const Object& one = part.object(); count > 0 && part.is_true(); --count) {
    append(all.text, one.text);
    all.items.insert(all.items.end(), one.items.begin(), one.items.end());
  }
  return part.is_sequence() ? Value(part.type(), std::move(all.items)) : Value(std::move(all.text));
}

Value interpolate(const Text& format, const Value& given) {
  const Items values = given.is(Type::kTuple) ? given.iterate() : Items{given};
  Text out;
  size_t used = 0;
  for (size_t at = 0; at < format.size(); ++at) {
    const char32_t letter = at + 1 < format.size() ? format[at + 1].code : 0;
    if (format[at].code != '%' || (++at, letter == '%')) {
      out.push_back(format[at]);
      continue;
    }
    if (letter != 's' && letter != 'd') refuse("only %s and %d are supported in a format");
    if (used == values.size()) fault("a format has too few values");
    print(out, letter == 's' ? values[used] : Value(values[used].integer()));
    ++used;
  }
  if (used < values.size()) fault("a format has too many values");
  return out;
}

bool contains(const Value& whole, const Value& part) {
  if (whole.is(Type::kString)) return index_of(whole.text(), part.text()) != kNowhere;
  if (whole.is(Type::kDict)) return whole.find(part) != nullptr;
  return std::ranges::any_of(whole.iterate(), [&](const Value& item) { return equals(item, part); });
}

}  // namespace

Value apply_operator(std::string_view sign, const Value& a, const Value& b) {
  const auto is_row = [](const Value& value) { return value.is(Type::kString) || value.is_sequence(); };
  if (sign == "sign") return arithmetic("*", a, b);
  if (sign == "~") {
    Text text = to_text(a);
    print(text, b);
    return text;
  }
  if (sign == "+" && is_row(a)) return concatenate(a, b);
  if (sign == "*" && (is_row(a) || is_row(b))) return is_row(a) ? repeat(a, b.integer()) : repeat(b, a.integer());
  if (sign == "%" && a.is(Type::kString)) return interpolate(a.text(), b);
  return arithmetic(sign, a, b);
}

bool compare(std::string_view sign, const Value& a, const Value& b) {
  if (sign == "==" || sign == "!=") return equals(a, b) == (sign == "==");
  if (sign.ends_with("in")) return contains(b, a) == (sign == "in");
  return (sign[0] == '<' ? is_less(a, b) : is_less(b, a)) || (sign.size() == 2 && equals(a, b));
}

Value slice(const Value& owner, const Value& start, const Value& stop, const Value& step) {
  if (!owner.is(Type::kString) && !owner.is_sequence() && !owner.is(Type::kView)) owner.is_not("a list or a string");
  const auto size = static_cast<int64_t>(owner.length());
  const int64_t stride = step.is(Type::kNone) ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  if (stride == 0) fault("a slice has a step of 0");
  const int64_t lowest = stride > 0 ? 0 : -1, highest = size + lowest;
  const auto place = [&](const Value& given, int64_t otherwise) {
    if (given.is(Type::kNone)) return otherwise;
    return std::clamp(given.integer() + (given.integer() < 0 ? size : 0), lowest, highest);
  };
  const int64_t end = place(stop, stride > 0 ? highest : lowest);
  const Object& all = owner.object();
  Object part;
  for (int64_t at = place(start, stride > 0 ? lowest : highest); stride > 0 ? at < end : at > end; at += stride) {
    owner.is(Type::kString) ? part.text.push_back(all.text[at]) : part.items.push_back(all.items[at]);
  }
  return owner.is(Type::kString) ? Value(std::move(part.text)) : Value(owner.type(), std::move(part.items));
}

Value parse_number(std::string_view digits, bool is_float) {
  Budget::spend(digits.size() + (is_float ? 8 * Budget::kStep : 0));
  if (!is_float) {
    int64_t whole = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), whole);
    if (error == std::errc::result_out_of_range) refuse("an integer has more than 64 bits");
    return error == std::errc() && end == digits.data() + digits.size() ? Value(whole) : Value();
  }
  std::istringstream stream{std::string(digits)};
  stream.imbue(std::locale::classic());
  double number = 0;
  return stream >> number && stream.eof() ? Value(number) : Value();
}

}  // namespace xg::text::jinja
