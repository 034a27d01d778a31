#pragma once

// The values of a method's sizes.

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/model/ports.h"

namespace xg::runtime {

using Sizes = std::vector<int64_t>;

Sizes example_symbols(const fb::Method& method);
// The inputs' shapes for these values of the symbols. Nothing if they break a guard.
std::optional<std::vector<Sizes>> input_shapes_for(const fb::Method& method, std::span<const int64_t> symbols);
// "x [2, 3], y [3]"
std::string list_shapes(std::span<const PortInfo> inputs, std::span<const Sizes> shapes);

// The table for the example that the model was exported with.
Result<Sizes> example_sizes(const fb::Method& method);

// Checks what can be checked of one input alone: its rank, and the range of each axis.
Status check_input_shape(const PortInfo& input, std::span<const int64_t> shape);

// Binds the symbols to shapes that have passed check_input_shape(), checks that they agree with each other and with the
// export's guards, and fills the table.
Status bind_sizes(const fb::Method& method, std::span<const PortInfo> inputs, std::span<const Sizes> shapes,
                  Sizes& sizes);

}  // namespace xg::runtime
