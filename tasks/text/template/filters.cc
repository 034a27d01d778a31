#include <algorithm>
#include <cmath>

#include "tasks/text/template/builtins.h"
#include "tasks/text/template/printing.h"

namespace xg::text::jinja {
namespace {

bool is_set(const Value* flag) { return flag != nullptr && flag->is_true(); }
bool is_given(const Value* value) { return value != nullptr && !value->is(Type::kNone); }
const Value& only_subject(const Arguments& arguments) { return *arguments.match({"value"}, 1)[0]; }

Value marked_up(Value text, bool is_markup) {
  text.is_markup = is_markup;
  return text;
}

// `path` is as "function.name", or null for the item itself.
Value member_at(Value item, const Value* path, const Value* fallback = nullptr) {
  if (!is_given(path)) return item;
  if (!path->is(Type::kString)) return item_of(item, *path);
  const Value split = attribute_of(*path, Value::string("split"));
  for (const Value& key : split.object().function({.unnamed = {Value::string(".")}}).iterate()) {
    const Value index = parse_number(to_utf8(key.text()), false);
    item = item_of(item, index.is_whole() ? index : key);
    if (item.is(Type::kUndefined) && is_given(fallback)) item = *fallback;
  }
  return item;
}

Value sort_key(const Value& item, const Value* path, const Value* is_case_sensitive) {
  const Value key = member_at(item, path);
  return key.is(Type::kString) && !is_set(is_case_sensitive) ? Value(to_lower(key.text())) : key;
}

Items sorted(const Value& subject, const Value* path, const Value* is_case_sensitive, const Value* is_reversed) {
  std::vector<std::pair<Value, Value>, Charged<std::pair<Value, Value>>> keyed;
  for (const Value& item : subject.iterate()) keyed.emplace_back(sort_key(item, path, is_case_sensitive), item);
  std::ranges::stable_sort(keyed, [&](const auto& a, const auto& b) {
    return is_set(is_reversed) ? is_less(b.first, a.first) : is_less(a.first, b.first);
  });
  Items items;
  for (const auto& [key, item] : keyed) items.push_back(item);
  return items;
}

// The arguments for a filter or test that is named at `position`, with a place for the subject.
Arguments after(const Arguments& arguments, size_t position) {
  Arguments rest = arguments;
  rest.unnamed.erase(rest.unnamed.begin(), rest.unnamed.begin() + static_cast<ptrdiff_t>(position));
  return rest;
}

Items items_unless_false(const Value& subject) { return subject.is_true() ? subject.iterate() : Items(); }

template <bool kKeeps, bool kByAttribute>
Value select_filter(const Arguments& arguments) {
  const size_t position = 1 + kByAttribute;
  if (arguments.unnamed.size() < position) fault("a filter lacks the name of an attribute");
  const bool has_test = arguments.unnamed.size() > position;
  const std::string test = has_test ? to_utf8(arguments.unnamed[position].text()) : "";
  Arguments rest = after(arguments, position - !has_test);
  Items kept;
  for (const Value& item : items_unless_false(arguments.unnamed[0])) {
    rest.unnamed[0] = member_at(item, kByAttribute ? &arguments.unnamed[1] : nullptr);
    if ((has_test ? apply_test(test, rest) : rest.unnamed[0].is_true()) == kKeeps) kept.push_back(item);
  }
  return {Type::kGenerator, std::move(kept)};
}

Value map_filter(const Arguments& arguments) {
  Items items = items_unless_false(arguments.unnamed[0]);
  if (arguments.unnamed.size() == 1) {
    const auto given = arguments.match({"value", "attribute", "default"}, 2);
    for (Value& item : items) item = member_at(item, given[1], given[2]);
    return {Type::kGenerator, std::move(items)};
  }
  if (arguments.unnamed.size() > 16) refuse("map has too many arguments");  // Each could be "map" again.
  const std::string filter = to_utf8(arguments.unnamed[1].text());
  Arguments rest = after(arguments, 1);
  for (Value& item : items) {
    rest.unnamed[0] = item;
    item = apply_filter(filter, rest);
  }
  return {Type::kGenerator, std::move(items)};
}

Value indentation(const Value& width) {
  return width.is(Type::kString) ? width : apply_operator("*", Value::string(" "), width);
}

Value tojson_filter(const Arguments& arguments) {
  const auto given = arguments.match({"value", "ensure_ascii", "indent", "separators", "sort_keys"}, 1);
  const Value indent = is_given(given[2]) ? indentation(*given[2]) : Value();
  const Items separators = is_given(given[3])
                               ? given[3]->iterate()
                               : Items{Value::string(is_given(given[2]) ? "," : ", "), Value::string(": ")};
  if (separators.size() != 2) fault("tojson takes two separators");
  return to_json(*given[0], {is_set(given[1]), is_set(given[4]), is_given(given[2]) ? &indent.text() : nullptr,
                             separators[0].text(), separators[1].text()});
}

Value indent_filter(const Arguments& arguments) {
  const auto given = arguments.match({"value", "width", "first", "blank"}, 1);
  const Value indent = indentation(given[1] ? *given[1] : Value(int64_t{4}));
  Text text = given[0]->text(), out;
  append(text, "\n");
  const Items lines = split_lines(text);
  for (const Value& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) append(out, "\n");
    if (is_first ? is_set(given[2]) : line.is_true() || is_set(given[3])) append(out, indent.text());
    append(out, line.text());
  }
  return out;
}

// Unlike str.title(), a word starts only after a space, a dash or an opening bracket.
Value title_filter(const Arguments& arguments) {
  const Text text = to_text(only_subject(arguments));
  const auto parts_words = [](Character c) {
    return is_space(c.code) || std::u32string_view(U"-({[<").find(c.code) != kNowhere;
  };
  Text out;
  for (TextView rest = text; !rest.empty();) {
    const size_t end = std::max<size_t>(std::ranges::find_if(rest, parts_words) - rest.begin(), 1);
    append(out, to_upper(rest.first(1)));
    append(out, to_lower(rest.subspan(1, end - 1)));
    rest = rest.subspan(end);
  }
  return out;
}

template <bool kIsFloat>
Value number_filter(const Arguments& arguments) {
  const auto given = arguments.match({"value", "default"}, 1);
  Value number = *given[0];
  if (number.is(Type::kUndefined) || number.is(Type::kLongInteger)) number.is_not("a number");
  if (number.is(Type::kString)) {
    const std::string digits = to_utf8(strip(number.text(), nullptr, true, true));
    number = kIsFloat ? Value() : parse_number(digits, false);
    if (!number.is_number()) number = parse_number(digits, true);
  }
  if (!number.is_number()) return given[1] ? *given[1] : kIsFloat ? Value(0.0) : Value(int64_t{0});
  if (kIsFloat) return number.real();
  if (number.is_whole()) return number.integer();
  if (!(std::abs(number.real()) < 0x1p63)) refuse("an integer has more than 64 bits");
  return static_cast<int64_t>(number.real());
}

template <bool kIsFirst>
Value end_filter(const Arguments& arguments) {
  const Value& subject = only_subject(arguments);
  if (!subject.is(Type::kGenerator)) {
    const bool has_index = subject.is(Type::kString) || subject.is_sequence();
    return item_of(has_index ? subject : Value(Type::kList, subject.iterate()), int64_t{kIsFirst ? 0 : -1});
  }
  if (!kIsFirst) subject.is_not("a list");
  Items items = subject.iterate();
  if (items.empty()) return {};
  subject.object().items.assign(items.begin() + 1, items.end());
  return items[0];
}

template <bool kIsMax>
Value extreme_filter(const Arguments& arguments) {
  const auto given = arguments.match({"value", "case_sensitive", "attribute"}, 1);
  const Value is_reversed = kIsMax;
  const Items items = sorted(*given[0], given[2], given[1], &is_reversed);
  return items.empty() ? Value() : items[0];
}

template <Text (*kChange)(TextView)>
Value case_filter(const Arguments& arguments) {
  return kChange(to_text(only_subject(arguments)));
}

Value default_filter(const Arguments& arguments) {
  const auto given = arguments.match({"value", "default_value", "boolean"}, 1);
  if (is_set(given[2]) ? given[0]->is_true() : !given[0]->is(Type::kUndefined)) return *given[0];
  return given[1] ? *given[1] : Value(Text());
}

Value length_filter(const Arguments& arguments) { return static_cast<int64_t>(only_subject(arguments).length()); }

Value escape_filter(const Arguments& arguments) {
  const Value& subject = only_subject(arguments);
  return subject.is_markup ? subject : marked_up(escape_html(to_text(subject)), true);
}

struct FilterRow {
  std::string_view name;
  Value (*call)(const Arguments& arguments);
};

constexpr FilterRow kFilters[] = {
    {"tojson", tojson_filter},
    {"length", length_filter},
    {"count", length_filter},
    {"default", default_filter},
    {"d", default_filter},
    {"escape", escape_filter},
    {"e", escape_filter},
    {"select", select_filter<true, false>},
    {"reject", select_filter<false, false>},
    {"selectattr", select_filter<true, true>},
    {"rejectattr", select_filter<false, true>},
    {"map", map_filter},
    {"indent", indent_filter},
    {"title", title_filter},
    {"upper", case_filter<to_upper>},
    {"lower", case_filter<to_lower>},
    {"capitalize", case_filter<capitalize>},
    {"int", number_filter<false>},
    {"float", number_filter<true>},
    {"first", end_filter<true>},
    {"last", end_filter<false>},
    {"min", extreme_filter<false>},
    {"max", extreme_filter<true>},
    {"safe", [](const Arguments& arguments) { return marked_up(to_text(only_subject(arguments)), true); }},
    {"list", [](const Arguments& arguments) { return Value(Type::kList, only_subject(arguments).iterate()); }},
    {"string",
     [](const Arguments& arguments) {
       const Value& subject = only_subject(arguments);
       return subject.is(Type::kString) ? subject : Value(to_text(subject));
     }},
    {"abs",
     [](const Arguments& arguments) {
       const Value& number = only_subject(arguments);
       return apply_operator("*", number, int64_t{std::signbit(number.real()) ? -1 : 1});
     }},
    {"items",
     [](const Arguments& arguments) {
       const Value& dict = only_subject(arguments);
       return dict.is(Type::kUndefined) ? Value(Type::kGenerator, {}) : items_of(dict, Type::kGenerator);
     }},
    {"trim",
     [](const Arguments& arguments) {
       const auto given = arguments.match({"value", "chars"}, 1);
       const Text* characters = is_given(given[1]) ? &given[1]->text() : nullptr;
       return marked_up(strip(to_text(*given[0]), characters, true, true), given[0]->is_markup);
     }},
    {"replace",
     [](const Arguments& arguments) -> Value {
       const auto given = arguments.match({"value", "old", "new", "count"}, 3);
       return replace(to_text(*given[0]), to_text(*given[1]), to_text(*given[2]),
                      is_given(given[3]) ? given[3]->integer() : -1);
     }},
    {"format",
     [](const Arguments& arguments) {
       const Value values(Type::kTuple, after(arguments, 1).unnamed);
       return apply_operator("%", to_text(arguments.unnamed[0]), values);
     }},
    {"join",
     [](const Arguments& arguments) -> Value {
       const auto given = arguments.match({"value", "d", "attribute"}, 1);
       Items parts = given[0]->iterate();
       for (Value& part : parts) part = member_at(part, given[2]);
       return join(given[1] ? to_text(*given[1]) : Text(), parts);
     }},
    {"reverse",
     [](const Arguments& arguments) -> Value {
       const Value& subject = only_subject(arguments);
       if (subject.is(Type::kString)) return Text(subject.text().rbegin(), subject.text().rend());
       const Items items = subject.iterate();
       return {subject.is(Type::kGenerator) ? Type::kList : Type::kGenerator, {items.rbegin(), items.rend()}};
     }},
    {"sort",
     [](const Arguments& arguments) {
       const auto given = arguments.match({"value", "reverse", "case_sensitive", "attribute"}, 1);
       return Value(Type::kList, sorted(*given[0], given[3], given[2], given[1]));
     }},
    {"dictsort",
     [](const Arguments& arguments) {
       const auto given = arguments.match({"value", "case_sensitive", "by", "reverse"}, 1);
       const Value part = int64_t{given[2] != nullptr && spells(given[2]->text(), "value")};
       return Value(Type::kList, sorted(items_of(*given[0], Type::kList), &part, given[1], given[3]));
     }},
    {"unique",
     [](const Arguments& arguments) {
       const auto given = arguments.match({"value", "case_sensitive", "attribute"}, 1);
       const Value seen(Type::kDict, {});
       for (const Value& item : given[0]->iterate()) {
         const Value key = sort_key(item, given[2], given[1]);
         if (seen.find(key) == nullptr) seen.set(key, item);
       }
       return Value(Type::kGenerator, seen.object().values);
     }},
    {"sum",
     [](const Arguments& arguments) {
       const auto given = arguments.match({"value", "attribute", "start"}, 1);
       Value sum = given[2] ? *given[2] : Value(int64_t{0});
       for (const Value& item : given[0]->iterate()) sum = apply_operator("+", sum, member_at(item, given[1]));
       return sum;
     }},
};

}  // namespace

Value apply_filter(std::string_view name, const Arguments& arguments) {
  Budget::spend(Budget::kStep);
  const auto row = std::ranges::find(kFilters, name, &FilterRow::name);
  if (row == std::end(kFilters)) refuse("the filter '", name, "' is not supported");
  return row->call(arguments);
}

}  // namespace xg::text::jinja
