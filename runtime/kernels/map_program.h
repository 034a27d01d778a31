#pragma once

// A Map's code, checked and translated to loops over lane types.

#include <cstdint>
#include <vector>

#include "runtime/kernels/simd/map_loops.h"
#include "runtime/step.h"

namespace xg::runtime {

struct MapOperation {
  enum class Kind : uint8_t { kLoop, kLoad, kIota, kFill };
  static constexpr uint32_t kNone = UINT32_MAX;

  Kind kind = Kind::kLoop;
  MapLoop loop = nullptr;
  std::array<uint32_t, 3> operands{kNone, kNone, kNone};  // Earlier operations.
  uint32_t source = 0;                                    // The input of a load, or the axis of an iota (which is I64).
  uint8_t width = 0;                                      // Of the value that fills a block.
  std::array<std::byte, 8> value{};
};

// The last operation gives the output, in its lane type. Nothing is listed that the output does not need.
Result<std::vector<MapOperation>> translate_map(const fb::Map& map, const StepContext& context);

}  // namespace xg::runtime
