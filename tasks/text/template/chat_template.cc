#include "tasks/text/template/chat_template.h"

#include <algorithm>

#include "tasks/text/common/json_tree.h"
#include "tasks/text/common/unicode.h"
#include "tasks/text/template/interpreter.h"

namespace xg::text {
namespace {

using jinja::Items;
using jinja::Type;
using jinja::Value;

bool names_a_role(JsonValue member) {
  return member.key() == "role" && member.kind() == JsonKind::kString &&
         member.string().find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_") ==
             std::string::npos;
}

Value from_json(JsonValue json, bool is_users, int depth) {
  constexpr int kDepthOfMessage = 2;
  switch (json.kind()) {
    case JsonKind::kNull:
      return Value::none();
    case JsonKind::kBool:
      return json.boolean();
    case JsonKind::kInteger:
      return json.integer();
    case JsonKind::kFloat:
      if (json.digits().find_first_of(".eE") != std::string::npos) return json.number();
      return {Value::string(json.digits()).text(), Type::kLongInteger};
    case JsonKind::kString:
      return Value::string(json.string(), is_users);
    default:
      Items keys, values;
      for (const JsonValue member : json) {
        if (json.kind() == JsonKind::kObject) keys.push_back(Value::string(member.key(), is_users));
        values.push_back(from_json(member, is_users && !(depth == kDepthOfMessage && names_a_role(member)), depth + 1));
      }
      if (json.kind() == JsonKind::kArray) return {Type::kList, std::move(values)};
      return {Type::kDict, std::move(keys), std::move(values)};
  }
}

Value variables_of(std::string_view json, bool is_users) {
  const JsonTree tree(json, Code::kInvalidArgument);
  if (tree.root().kind() != JsonKind::kObject) fail(Code::kInvalidArgument, "its variables are no JSON object");
  return from_json(tree.root(), is_users, 0);
}

jinja::Node parse_template(std::string_view source) {
  XG_REQUIRE(source.size() <= 1 << 20, "it is longer than 1 MiB");
  XG_REQUIRE(is_valid_utf8(source), "it is not valid UTF-8");
  return jinja::parse(source);
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source)
    : root_(within("chat template", [&] { return parse_template(source); })) {}

MarkedText ChatTemplate::render(std::string_view users_json, std::string_view trusted_json) const {
  return within("chat template", [&] {
    const jinja::Budget budget(users_json.size() + trusted_json.size());
    const Value variables = variables_of(users_json, true), trusted = variables_of(trusted_json, false);
    const auto add = [&](const Value& name, const Value& value) {
      if (variables.find(name) == nullptr) variables.set(name, value);
    };
    for (const Value& name : trusted.iterate()) add(name, *trusted.find(name));
    for (const char* name : {"tools", "documents"}) add(Value::string(name), Value::none());

    MarkedText marked;
    for (const jinja::Character character : jinja::interpret(root_, variables)) {
      append_character(marked.text, character.code);
      marked.is_users.resize(marked.text.size(), character.is_users);
    }
    return marked;
  });
}

}  // namespace xg::text
