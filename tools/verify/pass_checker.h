#pragma once

// Finds a pass that changed a model's results, by running the graph's versions on the reference interpreter.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lowering/calibration/graph_runner.h"

namespace xg::tools {

using Outputs = std::vector<std::vector<graph::Tensor>>;  // By call, and then by output.

class PassChecker {
 public:
  // As a passes::Watcher. No version is compared with those before a stage that does not keep the results.
  void record(std::string_view stage, const graph::Graph& graph, bool keeps_results);

  // Describes the first stage that departs, if any does. `calls` are read for the first version's inputs. `known`, if
  // not empty, are the last version's outputs to within rounding, which saves computing them.
  std::optional<std::string> check(graph::Graph& graph, const lowering::CallSource& calls,
                                   const Outputs& known = {}) const;

 private:
  struct Version {
    std::string stage;
    lowering::Roots roots;
  };

  std::vector<std::vector<Version>> runs_;  // Within each, all must agree.
};

// A call is given in floats even if the lowered model takes integers.
lowering::Call as_lowered(lowering::Call call, graph::Graph& graph);

}  // namespace xg::tools
