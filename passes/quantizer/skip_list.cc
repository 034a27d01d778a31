#include "passes/quantizer/skip_list.h"

#include <algorithm>

#include "base/error.h"
#include "base/glob.h"

namespace xg::passes {
namespace {

bool matches(const std::string& pattern, graph::Value node) {
  const std::string& path = place_of(node);
  return matches_glob(pattern, path) || matches_glob(pattern + ".*", path);
}

}  // namespace

const std::string& place_of(graph::Value node) {
  return node->origin->module.empty() ? node->origin->node : node->origin->module;
}

SkipList::SkipList(const std::vector<std::string>& patterns, const graph::Values& nodes) {
  const auto matches_any = [&](const std::string& pattern) {
    return std::ranges::any_of(nodes, [&](graph::Value node) { return matches(pattern, node); });
  };
  for (const std::string& pattern : patterns) {
    patterns_.push_back(matches_any(pattern) ? pattern : "*." + pattern);
    if (matches_any(patterns_.back())) continue;
    const auto example = std::ranges::find_if(nodes, [](graph::Value node) { return !node->origin->module.empty(); });
    fail(Code::kInvalidArgument, "--skip '", pattern, "' matches no module",
         example == nodes.end() ? "" : cat("; their paths look like '", place_of(*example), "'"));
  }
}

std::vector<std::string> SkipList::patterns_among(const graph::Values& nodes) const {
  std::vector<std::string> matching = patterns_;
  std::erase_if(matching, [&](const std::string& pattern) {
    return std::ranges::none_of(nodes, [&](graph::Value node) { return matches(pattern, node); });
  });
  return matching;
}

bool SkipList::contains(graph::Value node) const {
  return std::ranges::any_of(patterns_, [&](const std::string& pattern) { return matches(pattern, node); });
}

}  // namespace xg::passes
