#pragma once

// Normalizers, pre-tokenizers, post-processors and decoders are all lists of steps.

#include <string_view>
#include <vector>

#include "base/error.h"
#include "tasks/text/common/json_tree.h"

namespace xg::text {

// Flattens Sequences, which keep their steps under `key`. Null is no step.
inline std::vector<JsonValue> steps_of(JsonValue config, std::string_view key) {
  if (config.is_null()) return {};
  if (config["type"].string() != "Sequence") return {config};
  std::vector<JsonValue> steps;
  for (const JsonValue item : config[key]) {
    for (const JsonValue step : steps_of(item, key)) steps.push_back(step);
    XG_REQUIRE(steps.size() <= 64, "there are more than 64 ", key);
  }
  return steps;
}

// Each step may multiply a text's length, so a file could otherwise ask for any amount of memory.
inline void check_growth(size_t size, size_t original_size) {
  XG_REQUIRE(size <= 4096 + 64 * original_size, "the tokenizer makes a text more than 64 times as long");
}

inline std::string short_string(JsonValue value) {
  XG_REQUIRE(value.string().size() <= 64, '"', value.key(), "\" is longer than 64 bytes");
  return std::string(value.string());
}

// Older files have add_prefix_space in its place.
inline std::string_view prepend_scheme(JsonValue metaspace) {
  const std::string_view scheme = metaspace["prepend_scheme"].string_or("always");
  if (scheme != "always" && scheme != "first" && scheme != "never") {
    refuse("the prepend_scheme \"", scheme, "\" is not supported");
  }
  return metaspace["add_prefix_space"].boolean_or(true) ? scheme : "never";
}

}  // namespace xg::text
