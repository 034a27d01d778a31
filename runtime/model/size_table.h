#pragma once

// The values of a method's sizes.

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/model/late_sizes.h"
#include "runtime/model/ports.h"

namespace xg::runtime {

using Sizes = std::vector<int64_t>;

Sizes example_symbols(const fb::Method& method);
// The inputs' shapes for these values of the symbols. Nothing if they break a guard that is not late.
std::optional<std::vector<Sizes>> input_shapes_for(const fb::Method& method, const LateSizes& late,
                                                   std::span<const int64_t> symbols);
// "x [2, 3], y [3]"
std::string list_shapes(std::span<const PortInfo> inputs, std::span<const Sizes> shapes);

// The table for the example that the model was exported with. A size that is not defined there is 0.
Sizes example_sizes(const fb::Method& method);
Status check_example_sizes(const fb::Method& method, const LateSizes& late);

// Checks what can be checked of one input alone: its rank, and the range of each axis.
Status check_input_shape(const PortInfo& input, std::span<const int64_t> shape);

// A method's symbols and sizes in one call.
class SizeTable {
 public:
  SizeTable(const fb::Method& method, const LateSizes& late) : method_(method), late_(late) {}

  // Binds the symbols to shapes that have passed check_input_shape(), and to what a body's caller gives. Checks that
  // they agree with each other and with the export's guards. Late sizes have no meaning yet.
  Status bind(std::span<const PortInfo> inputs, std::span<const Sizes> shapes, std::span<const int64_t> given = {});
  // Binds the symbols of a Measure step, to values that lie `stride` apart.
  Status measure(uint32_t step, const int64_t* values, int64_t stride);

  const Sizes& sizes() const { return sizes_; }

 private:
  Status bind_symbols(std::span<const PortInfo> inputs, std::span<const Sizes> shapes, std::span<const int64_t> given);

  const fb::Method& method_;
  const LateSizes& late_;
  Sizes symbols_;
  Sizes sizes_;
};

}  // namespace xg::runtime
