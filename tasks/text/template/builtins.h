#pragma once

// What Python and Jinja define on values. Whatever is not here is refused by name.

#include <string_view>

#include "tasks/text/template/value.h"

namespace xg::text::jinja {

// operators.cc
Value apply_operator(std::string_view sign, const Value& a, const Value& b);
bool compare(std::string_view sign, const Value& a, const Value& b);
Value slice(const Value& owner, const Value& start, const Value& stop, const Value& step);

// methods.cc. `a.b` looks for a method first and `a['b']` for an item, and each falls back on the other.
Value attribute_of(const Value& owner, const Value& name);
Value item_of(const Value& owner, const Value& key);
Value items_of(const Value& dict, Type type);
Items split_lines(TextView text);
Text join(TextView separator, const Items& parts);

// filters.cc. The first argument is the subject.
Value apply_filter(std::string_view name, const Arguments& arguments);
// tests.cc
bool apply_test(std::string_view name, const Arguments& arguments);
// functions.cc. Undefined if there is none.
Value global_function(std::string_view name);

Value parse_number(std::string_view digits, bool is_float);  // Undefined if it is none.

}  // namespace xg::text::jinja
