#pragma once

// Runs a lowered model beside the reference interpreter. Each reference step gets the runtime's own inputs, so
// rounding does not pile up, and a fault shows at the step that has it.

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "lowering/calibration/graph_runner.h"
#include "tools/verify/reference_step.h"

namespace xg::tools {

class StepChecker {
 public:
  // `graph` is what `opened` was written from. Both must outlive the checker.
  StepChecker(const graph::Graph& graph, const lowering::OpenedGraph& opened, size_t threads = 0);

  // Describes the first step that departs, if any does. State carries over to the next call.
  std::optional<std::string> run(const lowering::Call& call,
                                 const decltype(lowering::LowerOptions::progress)& progress = {});
  std::vector<graph::Tensor> outputs() const;  // Of the last call.

 private:
  void start_call(const lowering::Call& call);
  std::optional<std::string> check_step(size_t step, const runtime::StepContext& context);
  std::optional<std::string> check_outputs() const;
  void keep_state();

  const graph::Graph& graph_;
  const lowering::OpenedGraph& opened_;
  std::unique_ptr<runtime::Session> session_;
  graph::Bindings bindings_;
  KnownValues known_;  // Inputs, state, and what the runtime has computed so far.
  std::map<std::string, graph::Tensor> state_;
  size_t next_result_ = 0;
};

}  // namespace xg::tools
