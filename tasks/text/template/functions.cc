// The functions that Jinja and transformers give every template, but for namespace().

#include <algorithm>

#include "base/checked.h"
#include "base/os/process.h"
#include "tasks/text/common/unicode.h"
#include "tasks/text/template/builtins.h"
#include "tasks/text/template/printing.h"

namespace xg::text::jinja {
namespace {

Value range_function(const Arguments& arguments) {
  constexpr size_t kLongest = 100'000;  // As in Jinja's sandbox.
  const auto given = arguments.match({"start", "stop", "step"}, 1);
  const int64_t stop = given[given[1] ? 1 : 0]->integer(), step = given[2] ? given[2]->integer() : 1;
  if (step == 0) fault("a range has a step of 0");
  Items numbers;
  for (int64_t at = given[1] ? given[0]->integer() : 0; step > 0 ? at < stop : at > stop;) {
    if (numbers.size() == kLongest) refuse("a range is longer than ", kLongest);
    numbers.emplace_back(at);
    if (add_overflows(at, step, &at)) break;
  }
  return {Type::kView, std::move(numbers)};
}

Value dict_function(const Arguments& arguments) {
  if (arguments.unnamed.size() > 1) fault("dict() has too many arguments");
  const Value dict(Type::kDict, {});
  for (const Value& source : arguments.unnamed) {
    for (const Value& pair : (source.is(Type::kDict) ? items_of(source, Type::kList) : source).iterate()) {
      if (!pair.is_sequence() || pair.length() != 2) pair.is_not("a pair");
      dict.set(pair.object().items[0], pair.object().items[1]);
    }
  }
  for (size_t i = 0; i < arguments.names.size(); ++i) dict.set(arguments.names[i], arguments.named[i]);
  return {Type::kDict, dict.iterate(), dict.object().values};
}

Value raise_function(const Arguments& arguments) {
  const Text message = to_text(*arguments.match({"message"}, 1)[0]);
  fault(to_utf8(TextView(message).first(std::min<size_t>(message.size(), 500))));
}

Value strftime_function(const Arguments& arguments) {
  Budget::spend(64 * Budget::kStep);
  const Text& format = arguments.match({"format"}, 1)[0]->text();
  const std::string time = format_local_time(to_utf8(format));
  const bool is_users = std::ranges::any_of(format, [](Character c) { return c.is_users != 0; });
  return Value::string(std::string_view(time).substr(0, utf8_prefix(time).size), is_users);
}

constexpr std::pair<std::string_view, Value (*)(const Arguments&)> kFunctions[] = {
    {"range", range_function},
    {"dict", dict_function},
    {"raise_exception", raise_function},
    {"strftime_now", strftime_function},
};

}  // namespace

Value global_function(std::string_view name) {
  for (const auto& [function_name, function] : kFunctions) {
    if (name == function_name) return {function, Value()};
  }
  return Value::undefined(name);
}

}  // namespace xg::text::jinja
