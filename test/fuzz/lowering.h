#pragma once

// Takes a graph that a fuzzer imported through the passes and the writer to a run.

#include <algorithm>

#include "base/error.h"
#include "passes/passes.h"
#include "serializer/serializer.h"
#include "test/fuzz/fuzzing.h"
#include "test/runtime/exercise.h"

namespace xg::test {

inline bool is_cheap(const graph::Graph& graph) {
  const graph::Values nodes = graph.live_nodes();
  return nodes.size() <= 2000 && std::ranges::all_of(nodes, [](graph::Value node) {
           return graph::element_count(node->shape).example() <= 1 << 14;
         });
}

inline bool lower_and_run(graph::Graph graph) {
  if (!is_cheap(graph)) return false;
  passes::Tally tally;
  passes::run_passes(passes::simplifying_passes(), graph, tally);
  passes::run_passes(passes::finishing_passes(), graph, tally);
  AtomicFile file = or_throw(AtomicFile::create(scratch_path("model.xnng")));
  serializer::write_xnng(graph, file);
  std::vector<std::byte> lowered(file.size());
  or_throw(file.read(0, lowered));
  or_throw(exercise(std::move(lowered)));
  return true;
}

}  // namespace xg::test
