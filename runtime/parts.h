#pragma once

// The parts of the runtime that a build for given files may leave out: kinds of step, families of XNNGraph node, and
// XNNPACK's kernels for each type of number. See cmake/only_for.cmake.

#include <array>
#include <string_view>

#include "runtime/built_parts.h"
#include "schema/xnn/checked_graph.h"

namespace xg::runtime {

constexpr bool kHasAllParts = std::string_view(XG_BUILT_PARTS).empty();

constexpr bool is_built(std::string_view part) {
  for (std::string_view rest = XG_BUILT_PARTS; !rest.empty(); rest.remove_prefix(rest.find(' ') + 1)) {
    if (rest.substr(0, rest.find(' ')) == part) return true;
  }
  return kHasAllParts;
}

constexpr std::array kFamilyParts = {"unary",     "unary",       "softmax", "binary", "fully-connected", "matmul",
                                     "attention", "convolution", "pool",    "mean",   "resize",          "copy",
                                     "copy",      "transpose",   "slice",   "pad",    "concatenate"};
static_assert(kFamilyParts.size() == static_cast<size_t>(xnn::Family::kConcatenate) + 1);

constexpr std::string_view part_of(xnn::Family family) { return kFamilyParts[static_cast<size_t>(family)]; }

template <xnn::Family kFamily>
constexpr bool kIsBuilt = is_built(part_of(kFamily));

}  // namespace xg::runtime
