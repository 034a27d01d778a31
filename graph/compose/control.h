#pragma once

// Branches and loops. A body is a function that builds nodes as any other code does, and may use values and sizes from
// outside. Its checks and guards count only when it runs. Nothing that it builds may be used outside, but through its
// results.

#include <cstdint>
#include <functional>

#include "graph/builder.h"

namespace xg::graph::compose {

// Runs one of the two. Their results agree in dtype and rank, and may differ in size.
Values branch(const Builder& b, Value condition, const std::function<Values()>& if_true,
              const std::function<Values()>& if_false);

struct Iteration {
  Values carried;           // Their sizes may change from one iteration to the next.
  Values rows = {};         // Each is stacked over the iterations.
  Value goes_on = nullptr;  // Null for true.
};

// Takes the count of iterations so far, as a rank-0 int64. It may be called more than once.
using LoopBody = std::function<Iteration(Value index, const Values& carried)>;

// Iterates up to `limit` times, for as long as `starts` and then Iteration::goes_on is true. Either may be null.
// Returns the last carried values, and then the stacked rows.
Values loop(const Builder& b, Value limit, Value starts, const Values& carried, const LoopBody& body);

// The same, exactly `length` times. A static length up to `most_unrolled` is written out.
Values scan(const Builder& b, const Size& length, const Values& carried, const LoopBody& body,
            int64_t most_unrolled = 0);

// The slice of `x` at an iteration's index, without the axis.
Value row_at(const Builder& b, Value x, int axis, Value index);

// The results of a function that the application provides. `shapes` has -1 where only running it
// tells.
Values custom_results(const Builder& b, const Custom& op, const Values& operands, std::vector<Shape> shapes);

}  // namespace xg::graph::compose
