#pragma once

// The Python objects that a template can meet.

#include <functional>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "tasks/text/template/text.h"

namespace xg::text::jinja {

enum class Type : uint8_t {
  kUndefined,  // Its text names what was looked for.
  kNone,
  kBool,
  kInteger,
  kFloat,
  kLongInteger,  // Beyond 64 bits, from JSON. Its text can only be printed.
  kString,
  kList,
  kTuple,
  kView,       // A range, or the keys, values or items of a dict.
  kGenerator,  // Always true, of no length, and gives its items once.
  kDict,
  kNamespace,
  kLoop,
  kFunction,
};

struct Object;
struct Arguments;
class Value;
using Items = std::vector<Value, Charged<Value>>;
using Function = std::function<Value(const Arguments&)>;

class Value {
 public:
  Value() = default;  // Undefined.
  Value(bool value) : type_(Type::kBool), integer_(value) {}
  Value(int64_t value) : type_(Type::kInteger), integer_(value) {}
  Value(double value) : type_(Type::kFloat), real_(value) {}
  Value(Text text, Type type = Type::kString);
  Value(TextView text) : Value(Text(text.begin(), text.end())) {}
  Value(const char*) = delete;
  Value(Type type, Items items, Items values = {});
  // `holds` is what the function refers to.
  Value(Function function, const Value& holds);

  static Value none();
  static Value string(std::string_view utf8, bool is_users = false);
  static Value undefined(std::string_view name);

  Type type() const { return type_; }
  bool is(Type type) const { return type_ == type; }
  bool is_whole() const { return is(Type::kBool) || is(Type::kInteger); }
  bool is_number() const { return is_whole() || is(Type::kFloat); }
  bool is_sequence() const { return is(Type::kList) || is(Type::kTuple); }
  bool is_true() const;

  // These fail for a value of another type.
  int64_t integer() const;
  double real() const;
  const Text& text() const;
  size_t length() const;
  [[noreturn]] void is_not(std::string_view wanted) const;

  Object& object() const { return *object_; }
  // What a `for` would give.
  Items iterate() const;
  // Of a dict or a namespace.
  const Value* find(const Value& key) const;
  void set(const Value& key, Value value) const;

  // Jinja's Markup: a string that escapes whatever is added to it.
  bool is_markup = false;

 private:
  Type type_ = Type::kUndefined;
  union {
    int64_t integer_ = 0;
    double real_;
  };
  std::shared_ptr<Object> object_;
};

struct Object {
  Text text;
  Items items;   // Or keys.
  Items values;  // One for each key.
  Function function;
  int depth = 0;  // Of nesting, which is limited so that walking or freeing a value may recurse.
};

struct Arguments {
  Items unnamed;
  Items names, named;

  // The arguments in the order of `parameters`, as Python matches them. One that is not given is null.
  std::vector<const Value*> match(std::initializer_list<std::string_view> parameters, size_t required) const;
};

// A fault that shows while the template runs.
template <typename... Pieces>
[[noreturn]] void fault(const Pieces&... pieces) {
  fail(Code::kInvalidArgument, pieces...);
}

// As Python's == and <.
bool equals(const Value& a, const Value& b);
bool is_less(const Value& a, const Value& b);

}  // namespace xg::text::jinja
