#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "graph/builder.h"
#include "graph/queries.h"

namespace xg::graph {

// Rebuilds a graph from its inputs to its results, asking a rule at each node.
class Rewriter : public Builder {
 public:
  // Gets a node whose operands are already rewritten. Returns an equal value, or null to keep the node.
  using Rule = std::function<Value(Rewriter& rewriter, Value node)>;

  // Returns how often the rule replaced a node.
  static size_t run(Graph& graph, const Rule& rule);

  // Applies the rule to a node that the rule itself has made.
  Value visit(Value node);
  Value visit(Op op, Values operands) { return visit(make(std::move(op), std::move(operands))); }

  // Whether folding `value` into its user leaves no other user that would have it computed again.
  bool has_one_user(Value value) const { return value->id >= uses_.size() || uses_[value->id] <= 1; }

  // The node being rewritten as it was before this run, and who read what then.
  Value original() const { return original_; }
  Value rewritten(Value earlier) const { return rewritten_[earlier->id]; }
  const Users& users() const { return users_; }

 private:
  Rewriter(Graph& graph, const Rule& rule) : Builder(graph), rule_(rule), users_(graph) {}

  void count_uses(Value replacement, size_t count);

  const Rule& rule_;
  Users users_;
  Value original_ = nullptr;
  Values rewritten_;          // By the id of an original node.
  std::vector<size_t> uses_;  // By the id of a rewritten node.
  size_t replaced_ = 0;
  int depth_ = 0;
};

}  // namespace xg::graph
