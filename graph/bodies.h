#pragma once

// Building, and working on, what a Branch or a Loop runs.

#include <cstddef>
#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace xg::graph {

// While this lives, new nodes, checks and guards are a body's. Values from outside may be used freely: each becomes an
// input.
class OpenBody {
 public:
  explicit OpenBody(Graph& graph);
  OpenBody(const OpenBody&) = delete;
  ~OpenBody();

  uint32_t scope() const { return scope_; }
  OpenBody* outer() const { return outer_; }

  // Its own inputs come first, in the order of these calls.
  Value add_input(DType dtype, const Shape& shape);
  // The value as this body sees it.
  Value capture(Value value);
  // The operands that it needs after its own inputs.
  const Values& captured() const { return captured_; }

  // Takes the checks and guards, so that another body with the same inputs can follow.
  Body finish(const Values& outputs);
  std::vector<Port> inputs() const;

  Value iteration = nullptr;  // Of a loop.

 private:
  Value new_input(DType dtype, const Shape& shape);

  Graph& graph_;
  OpenBody* outer_;
  uint32_t scope_;
  Values outer_checks_;
  std::vector<Guard> outer_guards_;
  Values own_;
  Values captured_;
  std::unordered_map<Value, Value> inside_;
};

// While this lives, new nodes are the graph's own again. They may read nothing of an open body, and need no guard.
class OutsideBodies {
 public:
  explicit OutsideBodies(Graph& graph) : graph_(graph), open_(std::exchange(graph.open_body_, nullptr)) {}
  OutsideBodies(const OutsideBodies&) = delete;
  ~OutsideBodies() { graph_.open_body_ = open_; }

 private:
  Graph& graph_;
  OpenBody* open_;
};

// While this lives, the graph has a body's roots in place of its own.
class InsideBody {
 public:
  InsideBody(Graph& graph, Body body);
  InsideBody(const InsideBody&) = delete;
  ~InsideBody();

  Body body() const { return {graph_.inputs, graph_.outputs, graph_.checks, graph_.guards}; }

 private:
  void swap_roots();

  Graph& graph_;
  Body held_;
  std::vector<StateUpdate> updates_;
};

// Calls `change` with the graph inside each body that it runs itself, and keeps what that leaves.
void change_bodies(Graph& graph, const std::function<void(Graph& inside)>& change);

// The live nodes, with those of all bodies.
Values nodes_at_any_depth(const Graph& graph);

}  // namespace xg::graph
