#include "tasks/text/grammar/schema.h"

#include <algorithm>
#include <cmath>

#include "tasks/text/common/users_json.h"

namespace xg::text {
namespace {

using Keywords = std::initializer_list<const char*>;

const Keywords kIgnored = {"not",          "if",          "contains",      "dependentRequired", "dependentSchemas",
                           "dependencies", "$dynamicRef", "$recursiveRef", "uniqueItems"};
// xgrammar reads the first of these that it finds, and nothing beside it.
const Keywords kAlone = {"$ref", "const", "enum", "anyOf", "oneOf", "allOf"};
const Keywords kOfObjects = {"properties",    "required",      "additionalProperties", "unevaluatedProperties",
                             "minProperties", "maxProperties", "patternProperties",    "propertyNames"};
const Keywords kOfArrays = {"items", "prefixItems", "unevaluatedItems", "minItems", "maxItems"};
const Keywords kOfStrings = {"pattern", "minLength", "maxLength"};
const Keywords kOfNumbers = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"};

const std::pair<const char*, const Keywords&> kTypes[] = {
    {"object", kOfObjects}, {"array", kOfArrays}, {"string", kOfStrings}, {"number", kOfNumbers}};

const char* first_of(const OrderedJson& schema, Keywords keywords, const char* besides = nullptr) {
  const auto found =
      std::ranges::find_if(keywords, [&](auto word) { return word != besides && schema.contains(word); });
  return found == keywords.end() ? nullptr : *found;
}

bool may_be(const OrderedJson& schema, const char* type) {
  const OrderedJson& types = schema["type"];
  return types == type || (types.is_array() && std::count(types.begin(), types.end(), type) > 0);
}

// Left to itself, xgrammar gives only the members and items that a schema describes.
void describe_members(OrderedJson& schema) {
  if (may_be(schema, "array") && !first_of(schema, {"items", "prefixItems", "unevaluatedItems"}))
    schema["items"] = true;
  if (!may_be(schema, "object")) return;
  for (const OrderedJson& name : schema.value("required", OrderedJson::array())) {
    if (schema["properties"].contains(name.get<std::string>())) continue;
    if (first_of(schema, {"patternProperties", "propertyNames"}))
      refuse(name.dump(), " is required, but not described");
    schema["properties"][name.get<std::string>()] = schema.value("additionalProperties", OrderedJson(true));
  }
  if (!first_of(schema, {"properties", "patternProperties", "additionalProperties", "unevaluatedProperties"})) {
    schema["additionalProperties"] = true;
  }
}

// Nothing keeps a model from writing a free name twice, or one that two descriptions hold for.
void check_free_names(const OrderedJson& schema) {
  const size_t patterns = schema.value("patternProperties", OrderedJson::object()).size();
  if (patterns > 1 || (patterns == 1 && schema.contains("properties"))) {
    refuse(R"("patternProperties" cannot be enforced beside "properties" or another pattern)");
  }
  const bool has_free_names = patterns > 0 || schema.value("additionalProperties", OrderedJson(false)) != false ||
                              schema.value("unevaluatedProperties", OrderedJson(false)) != false;
  const size_t certain = std::max<size_t>(schema.value("required", OrderedJson::array()).size(), 1);
  if (has_free_names && schema.value("minProperties", size_t{0}) > certain) {
    refuse(R"("minProperties" cannot be enforced on members whose names are free)");
  }
}

bool has_type_of(const OrderedJson& schema, const OrderedJson& value) {
  const bool is_whole = value.is_number() && std::trunc(value.get<double>()) == value.get<double>();
  return may_be(schema, value.type_name()) || (is_whole && may_be(schema, "integer"));
}

// xgrammar reads no type beside listed values.
void keep_values_of_type(OrderedJson& schema) {
  if (schema.contains("enum")) {
    std::erase_if(schema["enum"].get_ref<OrderedJson::array_t&>(),
                  [&](const OrderedJson& value) { return !has_type_of(schema, value); });
  }
  if (schema.contains("const") ? !has_type_of(schema, schema["const"])
                               : schema.contains("enum") && schema["enum"].empty()) {
    refuse(R"(no value of "enum" or "const" has the "type")");
  }
}

// Errs towards yes: any escape, wildcard or negated class counts.
bool may_match_quote_or_backslash(std::string_view pattern) {
  for (size_t at = 1; at + 1 < pattern.size(); ++at) {
    const auto spans = [&](uint8_t c) { return uint8_t(pattern[at - 1]) <= c && c <= uint8_t(pattern[at + 1]); };
    if (pattern[at] == '-' && (spans('"') || spans('\\'))) return true;
  }
  return pattern.find_first_of("\"\\.") != pattern.npos || pattern.find("[^") != pattern.npos;
}

void check_pattern(const std::string& pattern, const PatternTest& stays_in_string) {
  if (may_match_quote_or_backslash(pattern) && !stays_in_string(pattern)) {
    refuse("the pattern ", OrderedJson(pattern).dump(),
           " cannot be enforced, since it may match a quote or a backslash");
  }
}

void prepare(OrderedJson& schema, const PatternTest& stays_in_string) {
  if (!schema.is_object()) return;
  if (schema.value("uniqueItems", true) == false) schema.erase("uniqueItems");
  if (const char* word = first_of(schema, kIgnored)) refuse('"', word, "\" cannot be enforced");
  const char* alone = first_of(schema, kAlone);
  for (const Keywords& keywords : {kAlone, kOfObjects, kOfArrays, kOfStrings, kOfNumbers}) {
    const char* other = first_of(schema, keywords, alone);
    const bool is_redundant = other == kAlone.begin()[2] && alone == kAlone.begin()[1];  // An enum beside a const.
    if (alone && other && !is_redundant) refuse('"', other, "\" cannot be enforced beside \"", alone, '"');
  }
  // Of a string's format, pattern and lengths it reads only the first. A format is a hint that validity does not need.
  if (first_of(schema, kOfStrings)) schema.erase("format");
  if (const char* length = first_of(schema, {"minLength", "maxLength"}); length && schema.contains("pattern")) {
    refuse('"', length, R"(" cannot be enforced beside "pattern"; put the length in the pattern)");
  }
  for (const auto& [type, keywords] : kTypes) {
    if (!schema.contains("type") && first_of(schema, keywords)) schema["type"] = type;
  }
  if (!alone && schema.contains("type")) describe_members(schema);
  if (schema.contains("type")) keep_values_of_type(schema);
  check_free_names(schema);
  if (schema.contains("pattern")) check_pattern(schema["pattern"].get<std::string>(), stays_in_string);
  if (schema.contains("patternProperties")) {
    for (const auto& item : schema["patternProperties"].items()) check_pattern(item.key(), stays_in_string);
  }

  for (const char* word :
       {"additionalProperties", "unevaluatedProperties", "propertyNames", "items", "unevaluatedItems"}) {
    if (schema.contains(word)) prepare(schema[word], stays_in_string);
  }
  for (const char* word :
       {"properties", "patternProperties", "prefixItems", "$defs", "definitions", "anyOf", "oneOf", "allOf"}) {
    if (!schema.contains(word)) continue;
    for (OrderedJson& part : schema[word]) {
      const bool inherits = alone && std::string_view(word) == alone && schema.contains("type");
      if (inherits && part.is_object() && !part.contains("type")) part["type"] = schema["type"];
      prepare(part, stays_in_string);
    }
  }
}

}  // namespace

std::string enforceable_schema(std::string_view schema, const PatternTest& stays_in_string) try {
  if (schema.size() > 1 << 20) fail(Code::kInvalidArgument, "it is longer than 1 MiB");
  OrderedJson json = parse_users_json(schema);
  prepare(json, stays_in_string);
  return json.dump();
} catch (const nlohmann::json::exception& error) {
  fail(Code::kInvalidArgument, "a keyword has the wrong kind of value: ", without_code(error));
}

}  // namespace xg::text
