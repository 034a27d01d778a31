#include "tasks/text/generation/description.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "tasks/core.h"
#include "tasks/text/settings.h"

namespace xg::text {

Description describe(const xnng_model* model) try {
  const std::optional<std::string> blob = tasks::read_blob(model, "generation.json");
  if (!blob) refuse("the model cannot generate text, for it has no generation.json; make it with xnngraph-export");
  const auto json = nlohmann::ordered_json::parse(*blob);
  Description description = {
      .context = json.at("context").get<size_t>(),
      .stop_ids = json.at("stop_ids").get<std::vector<int32_t>>(),
      .defaults = {.max_tokens = {true, 0x1p53}, .top_p = {true, 1}, .repetition_penalty = {true, 1}}};
  XG_REQUIRE(description.context > 0 && description.context <= INT32_MAX, "generation.json has no sound context");
  nlohmann::ordered_json variables = {{"add_generation_prompt", true}};
  for (const auto& [name, token] : json.at("variables").items()) {
    if (token.is_string()) variables[name] = token;
  }
  description.variables = variables.dump();
  for (const SettingRow& row : kSettings) {
    const auto found = json.at("defaults").find(row.name);
    if (found != json.at("defaults").end()) description.defaults.*row.member = {true, found->get<double>()};
  }
  if (const auto rewind = json.find("rewind"); rewind != json.end() && !rewind->is_null()) {
    description.rewind = {rewind->at("ring").get<size_t>(), rewind->at("reach").get<size_t>()};
  }
  return description;
} catch (const nlohmann::json::exception& error) {
  fail(Code::kInvalidModel, "generation.json is malformed: ", error.what());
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
