#include "tasks/text/generation/description.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "base/error.h"
#include "tasks/text/settings.h"

namespace xg::text {

Description::Description(const JsonValue& task)
    : context(task["context"].integer(1, INT32_MAX)),
      start_ids(tasks::read_ids(task["start_ids"])),
      rules(task),
      defaults{.max_tokens = {true, 0x1p53}, .top_p = {true, 1}, .repetition_penalty = {true, 1}} {
  XG_REQUIRE(start_ids.size() <= context, "the decoder's first tokens do not fit its context");
  nlohmann::ordered_json named = {{"add_generation_prompt", true}};
  for (const JsonValue token : task["variables"]) {
    if (token.kind() == JsonKind::kString) named[std::string(token.key())] = token.string();
  }
  variables = named.dump();
  for (const SettingRow& row : kSettings) {
    if (const JsonValue given = task["defaults"][row.name]; !given.is_null())
      defaults.*row.member = {true, given.number()};
  }
  if (const JsonValue given = task["rewind"]; !given.is_null()) {
    rewind.ring = given["ring"].integer(0, INT32_MAX);
    rewind.reach = given["reach"].integer(0, INT32_MAX);
  }
}

xnng_generate_options with_defaults(xnng_generate_options options, const Description& description) {
  const bool asks_for_greedy = options.temperature.is_set && options.temperature.value == 0;
  if (asks_for_greedy && !options.repetition_penalty.is_set) options.repetition_penalty = {true, 1};
  if (!options.seed.is_set) options.seed = {true, static_cast<double>(std::random_device()())};
  for (const SettingRow& row : kSettings) {
    xnng_setting& setting = options.*row.member;
    if (!setting.is_set) setting = {true, (description.defaults.*row.member).value};
    const double value = setting.value;
    if (value >= row.lowest && value <= row.highest && (!row.is_whole || value == std::floor(value))) continue;
    fail(Code::kInvalidArgument, row.name, " must be a ", row.is_whole ? "whole " : "", "number from ", row.lowest,
         " to ", row.highest, ", not ", value);
  }
  return options;
}

}  // namespace xg::text
