#include <algorithm>

#include "tasks/text/template/builtins.h"
#include "tasks/text/template/printing.h"

namespace xg::text::jinja {
namespace {

const Text* text_or_null(const Value* value) { return value && !value->is(Type::kNone) ? &value->text() : nullptr; }

template <bool kLeft, bool kRight>
Value strip_method(const Value& self, const Arguments& arguments) {
  return strip(self.text(), text_or_null(arguments.match({"chars"}, 0)[0]), kLeft, kRight);
}

bool has_affix(TextView text, TextView affix, bool is_prefix) {
  Budget::spend(affix.size());
  return affix.size() <= text.size() &&
         std::ranges::equal(affix, is_prefix ? text.first(affix.size()) : text.last(affix.size()));
}

template <bool kIsPrefix>
Value affix_method(const Value& self, const Arguments& arguments) {
  const Value& given = *arguments.match({"affix"}, 1)[0];
  return std::ranges::any_of(given.is(Type::kTuple) ? given.iterate() : Items{given},
                             [&](const Value& affix) { return has_affix(self.text(), affix.text(), kIsPrefix); });
}

template <bool kIsPrefix>
Value remove_method(const Value& self, const Arguments& arguments) {
  const TextView text = self.text(), affix = arguments.match({"affix"}, 1)[0]->text();
  if (!has_affix(text, affix, kIsPrefix)) return self;
  return text.subspan(kIsPrefix ? affix.size() : 0, text.size() - affix.size());
}

Items split(TextView text, const Text* separator, int64_t most) {
  if (separator != nullptr && separator->empty()) fault("a separator is empty");
  Items parts;
  for (;; most -= most > 0) {
    if (separator == nullptr && (text = strip(text, nullptr, true, false)).empty()) return parts;
    const size_t end = separator != nullptr
                           ? index_of(text, *separator)
                           : std::ranges::find_if(text, [](Character c) { return is_space(c.code); }) - text.begin();
    if (most == 0 || end == kNowhere) break;
    parts.emplace_back(text.first(end));
    text = text.subspan(end + (separator != nullptr ? separator->size() : 0));
  }
  parts.emplace_back(text);
  return parts;
}

Value split_method(const Value& self, const Arguments& arguments) {
  const auto given = arguments.match({"sep", "maxsplit"}, 0);
  return {Type::kList, split(self.text(), text_or_null(given[0]), given[1] ? given[1]->integer() : -1)};
}

Value rsplit_method(const Value& self, const Arguments& arguments) {
  const auto reversed = [](const Text& text) { return Text(text.rbegin(), text.rend()); };
  const auto given = arguments.match({"sep", "maxsplit"}, 0);
  const Text separator = text_or_null(given[0]) ? reversed(given[0]->text()) : Text();
  Items parts =
      split(reversed(self.text()), text_or_null(given[0]) ? &separator : nullptr, given[1] ? given[1]->integer() : -1);
  for (Value& part : parts) part = reversed(part.text());
  return {Type::kList, {parts.rbegin(), parts.rend()}};
}

template <bool kFromEnd>
Value find_method(const Value& self, const Arguments& arguments) {
  const Text& part = arguments.match({"sub"}, 1)[0]->text();
  size_t found = index_of(self.text(), part);
  for (size_t at = found; kFromEnd && at != kNowhere; at = index_of(self.text(), part, at + 1)) found = at;
  return found == kNowhere ? int64_t{-1} : static_cast<int64_t>(found);
}

Value count_method(const Value& self, const Arguments& arguments) {
  const Value& part = *arguments.match({"value"}, 1)[0];
  int64_t count = 0;
  if (self.is_sequence()) {
    for (const Value& item : self.object().items) count += equals(item, part);
    return count;
  }
  for (size_t at = 0; (at = index_of(self.text(), part.text(), at)) != kNowhere; ++count) {
    at += std::max<size_t>(part.length(), 1);
  }
  return count;
}

Value index_method(const Value& self, const Arguments& arguments) {
  const Value& wanted = *arguments.match({"value"}, 1)[0];
  const Items& items = self.object().items;
  const size_t at = self.is_sequence()
                        ? std::ranges::find_if(items, [&](const Value& v) { return equals(v, wanted); }) - items.begin()
                        : index_of(self.text(), wanted.text());
  if (at == kNowhere || (self.is_sequence() && at == items.size())) fault("index() does not find its argument");
  return static_cast<int64_t>(at);
}

Value format_method(const Value& self, const Arguments& arguments) {
  const TextView format = self.text();
  const Value named(Type::kDict, arguments.names, arguments.named), unnamed(Type::kList, arguments.unnamed);
  Text out;
  int64_t used = 0;
  for (size_t at = 0; at < format.size(); ++at) {
    const bool is_brace = format[at].code == '{' || format[at].code == '}';
    if (!is_brace || (at + 1 < format.size() && format[at + 1] == format[at] && ++at)) {
      out.push_back(format[at]);
      continue;
    }
    const size_t end = index_of(format, Text{{'}', 0}}, at);
    if (end == kNowhere || end == at) fault("a format has a lone brace");
    const Value field = format.subspan(at + 1, end - at - 1);
    const Value index = field.is_true() ? parse_number(to_utf8(field.text()), false) : Value(used++);
    const Value value = index.is_whole() ? item_of(unnamed, index) : named.find(field) ? *named.find(field) : Value();
    if (value.is(Type::kUndefined)) refuse("a field of a format has no value, or is more than a name or a number");
    print(out, value);
    at = end;
  }
  return out;
}

template <Text (*kChange)(TextView)>
Value case_method(const Value& self, const Arguments& arguments) {
  arguments.match({}, 0);
  return kChange(self.text());
}

struct MethodRow {
  Type owner;  // A tuple has a list's.
  std::string_view name;
  Value (*call)(const Value& self, const Arguments& arguments);
};

constexpr MethodRow kMethods[] = {
    {Type::kString, "strip", strip_method<true, true>},
    {Type::kString, "lstrip", strip_method<true, false>},
    {Type::kString, "rstrip", strip_method<false, true>},
    {Type::kString, "startswith", affix_method<true>},
    {Type::kString, "endswith", affix_method<false>},
    {Type::kString, "removeprefix", remove_method<true>},
    {Type::kString, "removesuffix", remove_method<false>},
    {Type::kString, "split", split_method},
    {Type::kString, "rsplit", rsplit_method},
    {Type::kString, "find", find_method<false>},
    {Type::kString, "rfind", find_method<true>},
    {Type::kString, "count", count_method},
    {Type::kString, "index", index_method},
    {Type::kString, "format", format_method},
    {Type::kString, "upper", case_method<to_upper>},
    {Type::kString, "lower", case_method<to_lower>},
    {Type::kString, "title", case_method<to_title>},
    {Type::kString, "capitalize", case_method<capitalize>},
    {Type::kString, "splitlines",
     [](const Value& self, const Arguments& arguments) -> Value {
       arguments.match({}, 0);
       return {Type::kList, split_lines(self.text())};
     }},
    {Type::kString, "replace",
     [](const Value& self, const Arguments& arguments) -> Value {
       const auto given = arguments.match({"old", "new", "count"}, 2);
       return replace(self.text(), given[0]->text(), given[1]->text(), given[2] ? given[2]->integer() : -1);
     }},
    {Type::kString, "join",
     [](const Value& self, const Arguments& arguments) -> Value {
       const Items parts = arguments.match({"parts"}, 1)[0]->iterate();
       for (const Value& part : parts) part.text();
       return join(self.text(), parts);
     }},
    {Type::kList, "count", count_method},
    {Type::kList, "index", index_method},
    {Type::kList, "copy", [](const Value& self, const Arguments&) { return self; }},
    {Type::kDict, "copy", [](const Value& self, const Arguments&) { return self; }},
    {Type::kDict, "items", [](const Value& self, const Arguments&) { return items_of(self, Type::kView); }},
    {Type::kDict, "keys", [](const Value& self, const Arguments&) { return Value(Type::kView, self.iterate()); }},
    {Type::kDict, "values",
     [](const Value& self, const Arguments&) { return Value(Type::kView, self.object().values); }},
    {Type::kDict, "get",
     [](const Value& self, const Arguments& arguments) {
       const auto given = arguments.match({"key", "default"}, 1);
       const Value* found = self.find(*given[0]);
       return found ? *found : given[1] ? *given[1] : Value::none();
     }},
};

Value method_of(const Value& owner, const Value& name) {
  if (!name.is(Type::kString)) return {};
  if (owner.is(Type::kLoop)) return owner.object().function({.unnamed = {name}});
  for (const MethodRow& row : kMethods) {
    if (row.owner != (owner.is_sequence() ? Type::kList : owner.type()) || !spells(name.text(), row.name)) continue;
    return {[&row, owner](const Arguments& arguments) { return row.call(owner, arguments); }, owner};
  }
  return {};
}

Value member_of(const Value& owner, const Value& key) {
  if (owner.is(Type::kUndefined)) owner.is_not("something with members");
  if (owner.is(Type::kDict) || owner.is(Type::kNamespace)) {
    const Value* found = key.is(Type::kList) || key.is(Type::kDict) ? nullptr : owner.find(key);
    return found ? *found : Value();
  }
  if (!key.is_whole() || !(owner.is(Type::kString) || owner.is_sequence() || owner.is(Type::kView))) return {};
  const auto size = static_cast<int64_t>(owner.length());
  if (key.integer() < -size || key.integer() >= size) return {};
  const size_t at = key.integer() + (key.integer() < 0 ? size : 0);
  return owner.is(Type::kString) ? Value(TextView(owner.text()).subspan(at, 1)) : owner.object().items[at];
}

Value first_defined(const Value& owner, const Value& key, decltype(member_of)* first, decltype(member_of)* second) {
  Value found = first(owner, key);
  if (found.is(Type::kUndefined)) found = second(owner, key);
  return found.is(Type::kUndefined) && key.is(Type::kString) ? Value(key.text(), Type::kUndefined) : found;
}

}  // namespace

Value attribute_of(const Value& owner, const Value& name) { return first_defined(owner, name, method_of, member_of); }

Value item_of(const Value& owner, const Value& key) { return first_defined(owner, key, member_of, method_of); }

Value items_of(const Value& dict, Type type) {
  if (!dict.is(Type::kDict)) dict.is_not("a dict");
  Items pairs;
  for (size_t i = 0; i < dict.length(); ++i) {
    pairs.emplace_back(Type::kTuple, Items{dict.object().items[i], dict.object().values[i]});
  }
  return {type, std::move(pairs)};
}

Items split_lines(TextView text) {
  Items lines;
  while (!text.empty()) {
    const size_t end = std::ranges::find_if(text, [](Character c) { return is_line_break(c.code); }) - text.begin();
    lines.emplace_back(text.first(end));
    const bool is_pair = end + 1 < text.size() && spells(text.subspan(end, 2), "\r\n");
    text = text.subspan(std::min(end + 1 + is_pair, text.size()));
  }
  return lines;
}

Text join(TextView separator, const Items& parts) {
  Text out;
  for (const Value& part : parts) {
    if (&part != parts.data()) append(out, separator);
    print(out, part);
  }
  return out;
}

}  // namespace xg::text::jinja
