#pragma once

// Runs a graph on the runtime, through a temporary file.

#include <memory>
#include <span>

#include "lowering/lower.h"
#include "runtime/session/session.h"
#include "serializer/serializer.h"

namespace xg::lowering {

// Nodes never change, so these are all that it takes to return to an earlier version of a graph.
struct Roots {
  explicit Roots(const graph::Graph& graph);
  void restore(graph::Graph& graph) const;

  std::vector<graph::Port> inputs;
  std::vector<graph::Port> outputs;
  std::vector<graph::StateUpdate> updates;
  graph::Values checks;
  std::vector<graph::Guard> guards;
  std::vector<std::string> notes;
};

struct OpenedGraph {
  serializer::Written written;
  runtime::Model::Handle model;
  uint64_t file_bytes = 0;
};

// Writes a graph that has been through the finishing passes, and opens it. No file is left behind.
OpenedGraph write_and_open(graph::Graph& graph, bool fully_delegated = false);

void set_inputs(runtime::Session& session, const Call& call);

// Computes any values of a graph that has not been through the finishing passes, and leaves the graph as it was. State
// carries over from call to call.
class GraphRunner {
 public:
  GraphRunner(graph::Graph& graph, const graph::Values& values) : GraphRunner(graph, values, Roots(graph)) {}
  GraphRunner(graph::Graph& graph, const graph::Values& values, const Roots& version);

  void run(const Call& call, bool restarts = false);
  // Runs each in turn from fresh state, with progress under the name `stage`, and then calls `take` with its index.
  void run_all(const CallSource& calls, const std::vector<graph::Port>& inputs, std::string_view stage,
               const Progress& progress, const std::function<void(size_t index)>& take);
  runtime::Session& session() const { return *session_; }
  // A value's elements as float32, until the next run.
  std::span<const float> result(size_t index) const;

 private:
  std::unique_ptr<runtime::Session> session_;
};

}  // namespace xg::lowering
