#include "importers/onnx/order.h"

#include <unordered_map>

#include "base/error.h"

namespace xg::importers::onnx {
namespace {

Names names_read(const StoredNode& node);

// What a subgraph takes from the graphs around it.
Names outer_names(const StoredGraph& graph) {
  std::unordered_set<std::string_view> seen;
  for (const StoredPort& input : graph.inputs) seen.insert(input.name);
  for (const StoredTensor& initializer : graph.initializers) seen.insert(initializer.name);
  for (const StoredNode& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  Names outer;
  const auto read = [&](std::string_view name) {
    if (seen.insert(name).second) outer.push_back(name);
  };
  for (const StoredNode& node : graph.nodes) {
    for (const std::string_view name : names_read(node)) read(name);
  }
  for (const StoredPort& output : graph.outputs) read(output.name);
  return outer;
}

Names names_read(const StoredNode& node) {
  Names names = node.inputs;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph == nullptr) continue;
    const Names outer = outer_names(*attribute.graph);
    names.insert(names.end(), outer.begin(), outer.end());
  }
  return names;
}

}  // namespace

Order order_of(const StoredGraph& graph) {
  std::unordered_map<std::string_view, size_t> makers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string_view name : graph.nodes[i].outputs) {
      XG_REQUIRE(name.empty() || makers.emplace(name, i).second, "two nodes give the value ", name);
    }
  }
  enum class Mark : uint8_t { kNew, kOpen, kDone };
  struct Visit {
    size_t node;
    Names waiting;
  };
  std::vector<Mark> marks(graph.nodes.size());
  std::vector<Visit> stack;  // Graphs can be too deep for recursion.
  Order order;
  const auto reach = [&](std::string_view name) {
    order.used.insert(name);
    const auto maker = makers.find(name);
    if (maker == makers.end() || marks[maker->second] == Mark::kDone) return;
    XG_REQUIRE(marks[maker->second] == Mark::kNew, "the value ", name, " depends on itself");
    marks[maker->second] = Mark::kOpen;
    const Names names = names_read(graph.nodes[maker->second]);
    stack.push_back({maker->second, {names.rbegin(), names.rend()}});
  };
  for (const StoredPort& output : graph.outputs) {
    for (reach(output.name); !stack.empty();) {
      Visit& visit = stack.back();
      if (visit.waiting.empty()) {
        marks[visit.node] = Mark::kDone;
        order.nodes.push_back(&graph.nodes[visit.node]);
        stack.pop_back();
        continue;
      }
      const std::string_view name = visit.waiting.back();
      visit.waiting.pop_back();
      reach(name);
    }
  }
  return order;
}

}  // namespace xg::importers::onnx
