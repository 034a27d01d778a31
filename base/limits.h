#pragma once

#include <cstddef>
#include <cstdint>

namespace xg {

inline constexpr size_t kMaxRank = 16;
inline constexpr size_t kMaxNodes = size_t{1} << 21;          // Of a graph, and steps of a program.
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 36;  // Of one tensor, and of the arena.
inline constexpr int64_t kMaxUnrolledSteps = 1 << 14;         // Of a loop that lowering writes out.
inline constexpr int kMaxBodyDepth = 16;                      // Of branches and loops within each other.
inline constexpr size_t kMaxBlobs = 1024;

inline constexpr size_t kSpareBytes = 64;  // After any buffer, since XNNPACK reads past the end of its operands.

}  // namespace xg
