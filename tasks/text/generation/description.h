#pragma once

#include <xnngraph/text.h>

#include <cstdint>
#include <string>
#include <vector>

#include "tasks/text/generation/token_rules.h"

namespace xg::text {

// Where a call may start, short of the furthest position that the cache has seen.
struct Rewind {
  size_t ring = SIZE_MAX;  // Anywhere, until it has seen more tokens than this.
  size_t reach = 0;        // After that, only this far back.
};

// The task.json of a model that generates text.
struct Description {
  explicit Description(const JsonValue& task);

  bool has_encoder() const { return !start_ids.empty(); }

  size_t context;
  std::vector<int32_t> start_ids;  // What the decoder starts from, if the prompt goes to an encoder.
  TokenRules rules;
  xnng_generate_options defaults{};
  std::string variables;  // For the chat template, as a JSON object.
  Rewind rewind;
};

// `options` with every setting set, and checked.
xnng_generate_options with_defaults(xnng_generate_options options, const Description& description);

}  // namespace xg::text
