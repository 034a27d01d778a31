#pragma once

// For fixed scales: which values are int8, and which of them share a scale and a zero point.

#include <cstddef>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/queries.h"
#include "passes/quantizer/layers.h"

namespace xg::passes {

class Regions {
 public:
  enum class Role : uint8_t {
    kFloat,
    kInput,     // Of the model, and quantized at once.
    kComputes,  // From int8 operands, to int8 of its own scale.
    kPassesOn,  // Moves, picks or clamps int8 values, and so keeps their scale.
  };

  Regions(const graph::Graph& graph, const std::vector<Layer>& layers, const QuantizerOptions& options,
          const SkipList& skipped);

  Role role(graph::Value node) const { return roles_[node->id]; }

  // The operands that a node which computes takes as int8.
  static std::span<const graph::Value> integer_operands(graph::Value node);

  // Whether all that reads the result of a node that computes is a Clamp, which is then a part of it.
  bool ends_in_clamp(graph::Value node) const;

  // One value that stands for all with the same parameters.
  graph::Value family(graph::Value value) const;

  // The values that a family's range must cover: those that something reads for more than passing them on. What a
  // ReLU or a max pool discards thus costs no precision.
  const graph::Values& watched() const { return watched_; }

 private:
  void find_wanted(const SkipList& skipped);
  Role choose_role(graph::Value node, const SkipList& skipped) const;
  bool is_watched(graph::Value value) const;

  graph::Users users_;
  const QuantizerOptions& options_;
  std::unordered_set<graph::Value> products_;
  std::unordered_set<graph::Value> quantized_anyway_;  // Products' inputs, and outputs that are to be int8.
  std::vector<bool> is_wanted_;                        // By id: whether it leads to one of those through int8 ops.
  std::vector<Role> roles_;
  std::unordered_map<graph::Value, graph::Value> parents_;
  graph::Values watched_;
};

}  // namespace xg::passes
