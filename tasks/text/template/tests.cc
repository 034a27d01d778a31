// What may follow `is`.

#include <algorithm>

#include "tasks/text/template/builtins.h"
#include "tasks/text/template/printing.h"

namespace xg::text::jinja {
namespace {

template <Type... kTypes>
bool is_among(const Value& value) {
  return (value.is(kTypes) || ...);
}

bool leaves(const Value& value, const Value& divisor, int64_t rest) {
  return equals(apply_operator("%", value, divisor), rest);
}

template <Text (*kSame)(TextView), Text (*kOther)(TextView)>
bool has_case(const Value& value) {
  const Text text = to_text(value);
  return kSame(text) == text && kOther(text) != text;
}

using enum Type;

constexpr std::pair<std::string_view, bool (*)(const Value&)> kTests[] = {
    {"defined", [](const Value& value) { return !value.is(kUndefined); }},
    {"undefined", is_among<kUndefined>},
    {"none", is_among<kNone>},
    {"boolean", is_among<kBool>},
    {"true", [](const Value& value) { return value.is(kBool) && value.is_true(); }},
    {"false", [](const Value& value) { return value.is(kBool) && !value.is_true(); }},
    {"integer", is_among<kInteger, kLongInteger>},
    {"float", is_among<kFloat>},
    {"number", is_among<kBool, kInteger, kLongInteger, kFloat>},
    {"string", is_among<kString>},
    {"mapping", is_among<kDict>},
    {"sequence", is_among<kUndefined, kString, kList, kTuple, kDict>},
    {"iterable", is_among<kUndefined, kString, kList, kTuple, kDict, kView, kGenerator, kLoop>},
    {"callable", is_among<kUndefined, kFunction, kLoop>},
    {"odd", [](const Value& value) { return leaves(value, int64_t{2}, 1); }},
    {"even", [](const Value& value) { return leaves(value, int64_t{2}, 0); }},
    {"lower", has_case<to_lower, to_upper>},
    {"upper", has_case<to_upper, to_lower>},
};

constexpr std::pair<std::string_view, std::string_view> kComparisons[] = {
    {"eq", "=="}, {"equalto", "=="}, {"ne", "!="},         {"lt", "<"},  {"lessthan", "<"},
    {"le", "<="}, {"gt", ">"},       {"greaterthan", ">"}, {"ge", ">="}, {"in", "in"},
};

}  // namespace

bool apply_test(std::string_view name, const Arguments& arguments) {
  Budget::spend(Budget::kStep);
  for (const auto& [test_name, test] : kTests) {
    if (name == test_name) return test(*arguments.match({"value"}, 1)[0]);
  }
  const auto comparison =
      std::ranges::find_if(kComparisons, [&](const auto& row) { return name == row.first || name == row.second; });
  if (comparison == std::end(kComparisons) && name != "divisibleby" && name != "sameas") {
    refuse("the test '", name, "' is not supported");
  }
  const auto given = arguments.match({"value", "other"}, 2);
  if (name == "divisibleby") return leaves(*given[0], *given[1], 0);
  if (name != "sameas") return compare(comparison->second, *given[0], *given[1]);
  if (!is_among<kNone, kBool>(*given[1])) refuse("'sameas' is supported only with none, true and false");
  return given[0]->type() == given[1]->type() && equals(*given[0], *given[1]);
}

}  // namespace xg::text::jinja
