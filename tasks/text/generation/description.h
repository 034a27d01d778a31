#pragma once

#include <xnngraph/text.h>

#include <cstdint>
#include <string>
#include <vector>

namespace xg::text {

// Where a call may start, short of the furthest position that the cache has seen.
struct Rewind {
  size_t ring = SIZE_MAX;  // Anywhere, until it has seen more tokens than this.
  size_t reach = 0;        // After that, only this far back.
};

// A model's generation.json.
struct Description {
  size_t context = 0;
  std::vector<int32_t> stop_ids;
  xnng_generate_options defaults{};
  std::string variables;  // For the chat template, as a JSON object.
  Rewind rewind;
};

Description describe(const xnng_model* model);

// `options` with every setting set, and checked.
xnng_generate_options with_defaults(xnng_generate_options options, const Description& description);

}  // namespace xg::text
