#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/delegate/delegate.h"

namespace xg::runtime {

// Where the values inside a delegate live, at given shapes.
struct ValueLayout {
  // For each value, the value whose memory it uses: itself, or what it is a view of.
  std::vector<uint32_t> homes;
  // Into the step's scratch, for a home that is no argument or constant. An elementwise node overwrites an input that
  // nothing else needs.
  std::vector<uint64_t> offsets;
  uint64_t scratch_bytes = 0;

  void plan(const Delegate& delegate, std::span<const xnn::Shape> shapes);
};

// Whether the unit only gives a value another name or shape, so that there is nothing to run.
bool is_view(const xnn::CheckedGraph& graph, const Unit& unit);

}  // namespace xg::runtime
