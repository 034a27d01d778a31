#pragma once

// Losses that both importers read.

#include "graph/builder.h"

namespace xg::graph::compose {

enum class LossTotal : uint8_t { kNone, kMean, kSum };  // PyTorch's numbers.

// Of the logarithms [N, C, ...] of chances, and the int64 class that each place should have. A place whose class is
// `ignored` does not count. `weights` [C] may be null. Each loss that counts is multiplied by `share`, and then gets
// its `addend`.
Value negative_likelihood(const Builder& b, Value logarithms, Value classes, Value weights, Value ignored,
                          LossTotal total, double share = 1, Value addend = nullptr);

}  // namespace xg::graph::compose
