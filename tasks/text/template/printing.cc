#include "tasks/text/template/printing.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>

namespace xg::text::jinja {
namespace {

// The fewest digits that read back as the same number, laid out as Python's repr() does.
std::string float_spelling(double number) {
  if (!std::isfinite(number)) return std::isnan(number) ? "nan" : number < 0 ? "-inf" : "inf";
  char buffer[32];
  for (int precision = 0; precision < 17; ++precision) {
    Budget::spend(4 * Budget::kStep);
    std::snprintf(buffer, sizeof buffer, "%.*e", precision, std::abs(number));
    if (std::strtod(buffer, nullptr) == std::abs(number)) break;
  }
  const std::string_view written = buffer, suffix = written.substr(written.find('e'));
  std::string digits(written.substr(0, written.size() - suffix.size()));
  std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });  // The point is the locale's.
  const int exponent = std::atoi(suffix.data() + 1);
  const char* sign = std::signbit(number) ? "-" : "";
  if (exponent < -4 || exponent >= 16) return cat(sign, digits.size() > 1 ? digits.insert(1, ".") : digits, suffix);
  if (exponent < 0) return cat(sign, "0.", std::string(-exponent - 1, '0'), digits);
  digits.resize(std::max<size_t>(digits.size(), exponent + 2), '0');
  return sign + digits.insert(exponent + 1, ".");
}

void append_code(Text& out, const char* format, uint32_t code, bool is_users) {
  char buffer[16];
  std::snprintf(buffer, sizeof buffer, format, code);
  append(out, buffer, is_users);
}

// Writes a backslash and a letter if `character` is among `escaped`, which pairs characters with their letters.
bool append_escape(Text& out, Character character, std::string_view escaped) {
  for (size_t i = 0; i < escaped.size(); i += 2) {
    if (character.code != static_cast<uint8_t>(escaped[i])) continue;
    append(out, cat('\\', escaped[i + 1]), character.is_users);
    return true;
  }
  return false;
}

void represent_string(Text& out, const Text& text) {
  const auto has = [&](char c) { return std::ranges::count(text, Character{static_cast<uint32_t>(c), 0}) > 0; };
  const bool is_double = has('\'') && !has('"');
  append(out, is_double ? "\"" : "'");
  for (const Character c : text) {
    if (append_escape(out, c, is_double ? "\\\\\nn\rr\tt" : "''\\\\\nn\rr\tt")) continue;
    const char* format = c.code < 0x100 ? "\\x%02x" : c.code < 0x10000 ? "\\u%04x" : "\\U%08x";
    is_printable(c.code) ? out.push_back(c) : append_code(out, format, c.code, c.is_users);
  }
  append(out, is_double ? "\"" : "'");
}

void represent(Text& out, const Value& value) {
  if (value.is(Type::kUndefined)) return append(out, "Undefined");
  if (!value.is(Type::kString)) return print(out, value);
  if (value.is_markup) append(out, "Markup(");
  represent_string(out, value.text());
  if (value.is_markup) append(out, ")");
}

void print_members(Text& out, const Value& value, std::string_view open, std::string_view close) {
  const Object& object = value.object();
  append(out, open);
  for (size_t i = 0; i < object.items.size(); ++i) {
    if (i > 0) append(out, ", ");
    represent(out, object.items[i]);
    if (!value.is(Type::kDict)) continue;
    append(out, ": ");
    represent(out, object.values[i]);
  }
  append(out, close);
}

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}

  void write(const Value& value, int depth) {
    Budget::spend(Budget::kStep);
    if (value.is(Type::kString)) return write_string(value.text());
    if (value.is_sequence() || value.is(Type::kDict)) return write_members(value, depth);
    if (value.is(Type::kNone)) return append(out, "null");
    if (value.is(Type::kBool)) return append(out, value.is_true() ? "true" : "false");
    if (value.is(Type::kLongInteger)) return print(out, value);
    if (!value.is_number()) value.is_not("something that JSON can hold");
    if (std::isfinite(value.real())) return print(out, value);
    append(out, std::isnan(value.real()) ? "NaN" : value.real() < 0 ? "-Infinity" : "Infinity");
  }

  Text out;

 private:
  void write_string(const Text& text) {
    append(out, "\"");
    for (const Character c : text) {
      if (append_escape(out, c, "\"\"\\\\\nn\rr\tt\bb\ff")) continue;
      if (c.code >= 0x20 && (c.code < 0x7F || !style_.is_ascii)) {
        out.push_back(c);
        continue;
      }
      if (c.code >= 0x10000) append_code(out, "\\u%04x", 0xD7C0 + (c.code >> 10), c.is_users);
      append_code(out, "\\u%04x", c.code >= 0x10000 ? 0xDC00 + (c.code & 0x3FF) : c.code, c.is_users);
    }
    append(out, "\"");
  }

  void write_key(const Value& key) {
    if (key.is_sequence()) key.is_not("a key that JSON can hold");
    const char* quote = key.is(Type::kString) ? "" : "\"";
    append(out, quote);
    write(key, 0);
    append(out, quote);
    append(out, style_.after_key);
  }

  void break_line(int depth) {
    if (style_.indent == nullptr) return;
    append(out, "\n");
    while (depth-- > 0) append(out, *style_.indent);
  }

  void write_members(const Value& value, int depth) {
    const Object& object = value.object();
    const bool is_dict = value.is(Type::kDict);
    std::vector<size_t> order(object.items.size());
    std::iota(order.begin(), order.end(), 0);
    if (is_dict && style_.sorts_keys) {
      std::ranges::stable_sort(order, [&](size_t a, size_t b) { return is_less(object.items[a], object.items[b]); });
    }
    append(out, is_dict ? "{" : "[");
    for (const size_t i : order) {
      if (i != order[0]) append(out, style_.after_item);
      break_line(depth + 1);
      if (is_dict) write_key(object.items[i]);
      write(is_dict ? object.values[i] : object.items[i], depth + 1);
    }
    if (!order.empty()) break_line(depth);
    append(out, is_dict ? "}" : "]");
  }

  const JsonStyle& style_;
};

}  // namespace

void print(Text& out, const Value& value) {
  Budget::spend(Budget::kStep);
  switch (value.type()) {
    case Type::kUndefined:
      return;
    case Type::kNone:
      return append(out, "None");
    case Type::kBool:
      return append(out, value.is_true() ? "True" : "False");
    case Type::kInteger:
      return append(out, std::to_string(value.integer()));
    case Type::kFloat:
      return append(out, float_spelling(value.real()));
    case Type::kLongInteger:
    case Type::kString:
      return append(out, value.object().text);
    case Type::kList:
      return print_members(out, value, "[", "]");
    case Type::kTuple:
      return print_members(out, value, "(", value.length() == 1 ? ",)" : ")");
    case Type::kDict:
      return print_members(out, value, "{", "}");
    default:
      value.is_not("something to print");
  }
}

Text to_text(const Value& value) {
  Text text;
  print(text, value);
  return text;
}

Text escape_html(TextView text) {
  constexpr std::string_view kSpecial = "&<>'\"", kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  Text out;
  for (const Character c : text) {
    const size_t index = c.code < 0x80 ? kSpecial.find(static_cast<char>(c.code)) : kNowhere;
    index == kNowhere ? out.push_back(c) : append(out, kEntities[index], c.is_users);
  }
  return out;
}

Text to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer(style);
  writer.write(value, 0);
  return std::move(writer.out);
}

}  // namespace xg::text::jinja
