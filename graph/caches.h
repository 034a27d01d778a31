#pragma once

// The shapes that a cache takes in a graph.

#include <optional>

#include "graph/builder.h"

namespace xg::graph {

// The State that `value` is a view of, with any scatters into it. Otherwise null.
Value state_behind(Value value);

// Numbers as they are stored: floats; or int8, with a float32 scale for each row, whose last axis has size 1.
struct StoredRows {
  Value data;
  Value scales = nullptr;

  Value widened(const Builder& b) const;
  // The same view that `view` is of its operand, unless that would break up the rows of int8.
  std::optional<StoredRows> viewed_like(const Builder& b, Value view) const;
};

// What a float32 value is widened from, if that is a narrow cache. Otherwise the value itself.
StoredRows stored_rows(Value value);

// Whether a view or a scatter leaves every line of its first operand's last axis as one.
bool keeps_rows(Value node);

}  // namespace xg::graph
