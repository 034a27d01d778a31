#pragma once

// An export's tensors are mutable, and views share their base's memory. The graph's values are neither.

#include <cstdint>
#include <deque>

#include "graph/builder.h"
#include "importers/pt2/archive/program.h"

namespace xg::importers::pt2 {

struct AliasCell;

// A handle to one mutable tensor. A write is seen through every other view of the same memory.
class Alias {
 public:
  Alias() = default;

  graph::Value read() const;
  void write(graph::Value value) const;
  void freeze() const;  // Later writes to this memory are refused, because a copy stands for a view of it.

  const graph::Shape& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }

  // A view by Reshape, Permute, Slice, Broadcast or Unfold; or by Gather, with an index that repeats no position.
  Alias view(graph::Op op, graph::Value index = nullptr) const;

  Alias root() const;                // The tensor that owns the memory.
  const TensorMeta* layout() const;  // How the root lay in memory when the program was traced.
  bool memory_was_written() const;

 private:
  friend class AliasPool;
  explicit Alias(AliasCell* cell) : cell_(cell) {}

  AliasCell* cell_ = nullptr;
};

class AliasPool;

struct AliasCell {
  AliasPool* pool;
  graph::Value value;
  AliasCell* root;
  AliasCell* base = nullptr;  // Null for a root.
  graph::Op op = graph::Where{};
  graph::Value index = nullptr;
  uint64_t version = 0;  // Of a root, the count of writes. Of a view, that count when `value` was made.
  const TensorMeta* layout = nullptr;
  bool is_state = false;
  bool is_frozen = false;
};

// Owns the tensors of one translation.
class AliasPool {
 public:
  explicit AliasPool(graph::Graph& graph) : builder_(graph) {}

  Alias new_tensor(graph::Value value, const TensorMeta* layout, bool is_state = false);

 private:
  friend class Alias;

  graph::Builder builder_;
  std::deque<AliasCell> cells_;
};

}  // namespace xg::importers::pt2
