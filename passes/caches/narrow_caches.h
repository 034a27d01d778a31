#pragma once

// Stores what attention keeps in fewer bits. Methods must agree on their state, so the choice is made for all at once.

#include <map>
#include <string>

#include "graph/graph.h"

namespace xg::passes {

// For the name of each cache, a 16-bit float or int8.
using CacheFormats = std::map<std::string, DType>;

// Adds the graph's caches that would shrink to `bits`, which is 16 or 8, or 0 for as they were exported. Returns
// whether it has any cache.
bool choose_cache_formats(const graph::Graph& graph, int64_t bits, CacheFormats& formats);
void narrow_caches(graph::Graph& graph, const CacheFormats& formats);

}  // namespace xg::passes
