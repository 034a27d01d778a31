#include "tasks/text/template/value.h"

#include <algorithm>
#include <utility>

namespace xg::text::jinja {
namespace {

constexpr const char* kTypeNames[] = {"undefined",      "none",     "a boolean",   "an integer", "a float",
                                      "a huge integer", "a string", "a list",      "a tuple",    "a view",
                                      "a generator",    "a dict",   "a namespace", "a loop",     "a function"};

std::shared_ptr<Object> make_object(Object object) {
  constexpr int kDeepest = 100;
  if (object.depth > kDeepest) refuse("it nests values more than ", kDeepest, " deep");
  return std::allocate_shared<Object>(Charged<Object>(), std::move(object));
}

bool has_equal_members(const Value& a, const Value& b) {
  const Object& own = a.object();
  for (size_t i = 0; i < own.items.size(); ++i) {
    const Value* other = b.find(own.items[i]);
    if (other == nullptr || !equals(own.values[i], *other)) return false;
  }
  return a.length() == b.length();
}

}  // namespace

Value::Value(Text text, Type type) : type_(type), object_(make_object({.text = std::move(text)})) {}

Value::Value(Type type, Items items, Items values) : type_(type) {
  int depth = 0;
  for (const Items* part : {&items, &values}) {
    for (const Value& item : *part) depth = std::max(depth, item.object_ ? item.object_->depth : 0);
  }
  object_ = make_object({.items = std::move(items), .values = std::move(values), .depth = depth + 1});
}

Value::Value(Function function, const Value& holds)
    : type_(Type::kFunction),
      object_(make_object({.function = std::move(function), .depth = holds.object_ ? holds.object_->depth + 1 : 1})) {}

Value Value::none() {
  Value value;
  value.type_ = Type::kNone;
  return value;
}

Value Value::string(std::string_view utf8, bool is_users) {
  Text text;
  append(text, utf8, is_users);
  return text;
}

Value Value::undefined(std::string_view name) {
  Value value = string(name);
  value.type_ = Type::kUndefined;
  return value;
}

bool Value::is_true() const {
  if (is_number()) return real() != 0;
  if (is(Type::kUndefined) || is(Type::kNone)) return false;
  const bool has_length = is(Type::kString) || is_sequence() || is(Type::kView) || is(Type::kDict);
  return !has_length || length() > 0;
}

void Value::is_not(std::string_view wanted) const {
  if (is(Type::kUndefined) && object_) fault('\'', to_utf8(object_->text).substr(0, 200), "' is undefined");
  fault("it needs ", wanted, ", not ", kTypeNames[static_cast<int>(type_)]);
}

int64_t Value::integer() const {
  if (!is_whole()) is_not("an integer");
  return integer_;
}

double Value::real() const {
  if (!is_number()) is_not("a number");
  return is_whole() ? static_cast<double>(integer_) : real_;
}

const Text& Value::text() const {
  if (!is(Type::kString)) is_not("a string");
  return object_->text;
}

size_t Value::length() const {
  if (is(Type::kUndefined)) return 0;
  if (is(Type::kString)) return object_->text.size();
  if (!is_sequence() && !is(Type::kView) && !is(Type::kDict)) is_not("something with a length");
  return object_->items.size();
}

Items Value::iterate() const {
  if (is(Type::kUndefined)) return {};
  if (is(Type::kGenerator)) return std::exchange(object_->items, {});
  if (is_sequence() || is(Type::kView) || is(Type::kDict)) return object_->items;
  if (!is(Type::kString)) is_not("something to loop over");
  Items characters;
  for (const Character& character : text()) characters.emplace_back(TextView(&character, 1));
  return characters;
}

const Value* Value::find(const Value& key) const {
  if (key.is(Type::kList) || key.is(Type::kDict)) key.is_not("a key");
  const Items& keys = object_->items;
  const auto found = std::ranges::find_if(keys, [&](const Value& each) { return equals(each, key); });
  return found == keys.end() ? nullptr : &object_->values[found - keys.begin()];
}

void Value::set(const Value& key, Value value) const {
  if (const Value* found = find(key)) {
    object_->values[found - object_->values.data()] = std::move(value);
    return;
  }
  object_->items.push_back(key);
  object_->values.push_back(std::move(value));
}

std::vector<const Value*> Arguments::match(std::initializer_list<std::string_view> parameters, size_t required) const {
  if (unnamed.size() > parameters.size()) fault("a call has more than ", parameters.size(), " arguments");
  std::vector<const Value*> matched(parameters.size());
  for (size_t i = 0; i < unnamed.size(); ++i) matched[i] = &unnamed[i];
  for (size_t i = 0; i < names.size(); ++i) {
    const auto found = std::ranges::find_if(parameters, [&](auto name) { return spells(names[i].text(), name); });
    if (found == parameters.end()) refuse("the argument '", to_utf8(names[i].text()), "' is not supported");
    matched[found - parameters.begin()] = &named[i];
  }
  for (size_t i = 0; i < required; ++i) {
    if (matched[i] == nullptr) fault("a call lacks the argument '", parameters.begin()[i], "'");
  }
  return matched;
}

bool equals(const Value& a, const Value& b) {
  Budget::spend(8);
  if (a.is_whole() && b.is_whole()) return a.integer() == b.integer();
  if (a.is_number() && b.is_number()) return a.real() == b.real();
  if (a.type() != b.type()) return false;
  if (a.is(Type::kUndefined) || a.is(Type::kNone) || &a.object() == &b.object()) return true;
  if (a.is(Type::kString) || a.is(Type::kLongInteger)) {
    const Text &first = a.object().text, &second = b.object().text;
    Budget::spend(first.size() == second.size() ? first.size() : 0);
    return first == second;
  }
  if (a.is(Type::kView)) refuse("comparing ranges or the views of dicts is not supported");
  if (a.is_sequence()) return std::ranges::equal(a.object().items, b.object().items, equals);
  return a.is(Type::kDict) && has_equal_members(a, b);
}

bool is_less(const Value& a, const Value& b) {
  Budget::spend(8);
  if (a.is(Type::kString)) {
    Budget::spend(std::min(a.length(), b.text().size()));
    return std::ranges::lexicographical_compare(a.text(), b.text(),
                                                [](Character x, Character y) { return x.code < y.code; });
  }
  if (a.is_sequence() && a.type() == b.type()) {
    const Items &first = a.object().items, &second = b.object().items;
    const auto [x, y] = std::ranges::mismatch(first, second, equals);
    return y != second.end() && (x == first.end() || is_less(*x, *y));
  }
  return a.is_whole() && b.is_whole() ? a.integer() < b.integer() : a.real() < b.real();
}

}  // namespace xg::text::jinja
