#pragma once

#include "tasks/text/template/value.h"

namespace xg::text::jinja {

// As Python's str().
void print(Text& out, const Value& value);
Text to_text(const Value& value);

Text escape_html(TextView text);

// The arguments of Python's json.dumps().
struct JsonStyle {
  bool is_ascii = false;
  bool sorts_keys = false;
  const Text* indent = nullptr;  // Null for one line.
  Text after_item, after_key;
};
Text to_json(const Value& value, const JsonStyle& style);

}  // namespace xg::text::jinja
