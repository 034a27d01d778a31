#include "graph/bodies.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "graph/rewriter.h"

namespace xg::graph {

OpenBody::OpenBody(Graph& graph) : graph_(graph), outer_(graph.open_body_), scope_(graph.next_serial()) {
  if (graph.depth_ >= kMaxBodyDepth) refuse("branches and loops are nested more than ", kMaxBodyDepth, " deep");
  outer_checks_ = std::exchange(graph.checks, {});
  outer_guards_ = std::exchange(graph.guards, {});
  graph.open_body_ = this;
  ++graph.depth_;
}

OpenBody::~OpenBody() {
  graph_.checks = std::move(outer_checks_);
  graph_.guards = std::move(outer_guards_);
  graph_.open_body_ = outer_;
  --graph_.depth_;
}

Value OpenBody::new_input(DType dtype, const Shape& shape) {
  OpenBody* innermost = std::exchange(graph_.open_body_, this);
  const Value input = graph_.add(Input{cat("operand ", graph_.next_serial()), dtype, shape});
  graph_.open_body_ = innermost;
  return input;
}

Value OpenBody::add_input(DType dtype, const Shape& shape) { return own_.emplace_back(new_input(dtype, shape)); }

Value OpenBody::capture(Value value) {
  if (value->scope == 0 || value->scope == scope_) return value;
  if (outer_ != nullptr) value = outer_->capture(value);
  if (const auto found = inside_.find(value); found != inside_.end()) return found->second;
  return inside_[captured_.emplace_back(value)] = new_input(value->dtype, value->shape);
}

Body OpenBody::finish(const Values& outputs) {
  Body body = {.checks = std::exchange(graph_.checks, {}), .guards = std::exchange(graph_.guards, {})};
  for (const Value output : outputs) body.outputs.push_back({cat("result ", body.outputs.size()), capture(output)});
  body.inputs = inputs();
  return body;
}

std::vector<Port> OpenBody::inputs() const {
  Values values = own_;
  for (const Value outside : captured_) values.push_back(inside_.at(outside));
  std::vector<Port> ports;
  for (const Value value : values) ports.push_back({cat("operand ", ports.size()), value});
  return ports;
}

InsideBody::InsideBody(Graph& graph, Body body) : graph_(graph), held_(std::move(body)) {
  swap_roots();
  ++graph.depth_;
}

InsideBody::~InsideBody() {
  swap_roots();
  --graph_.depth_;
}

void InsideBody::swap_roots() {
  graph_.inputs.swap(held_.inputs);
  graph_.outputs.swap(held_.outputs);
  graph_.checks.swap(held_.checks);
  graph_.guards.swap(held_.guards);
  graph_.updates.swap(updates_);
}

void change_bodies(Graph& graph, const std::function<void(Graph& inside)>& change) {
  if (std::ranges::all_of(graph.live_nodes(), [](Value node) { return node->bodies().empty(); })) return;
  Rewriter::run(graph, [&](Rewriter& r, Value node) -> Value {
    Bodies bodies = node->bodies();
    if (bodies.empty()) return nullptr;
    for (auto& body : bodies) {
      const InsideBody inside(graph, *body);
      change(graph);
      body = std::make_shared<const Body>(inside.body());
    }
    graph.set_origin(node->origin);
    return r.make(node->is<Loop>() ? Op(Loop{bodies, node->as<Loop>()->carried}) : Op(Branch{bodies}), node->inputs);
  });
}

Values nodes_at_any_depth(const Graph& graph) {
  Values nodes = graph.live_nodes();
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const auto& body : nodes[i]->bodies()) std::ranges::copy(body->live_nodes(), std::back_inserter(nodes));
  }
  return nodes;
}

}  // namespace xg::graph
