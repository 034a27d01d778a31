#pragma once

#include <cstdint>

namespace xg::runtime {

// Kinds of CPU, by how our kernels compare with those that XNNPACK picks there.
enum class Cpu : uint8_t {
  kOther,        // Not measured.
  kBeforeAvx2,   // x86 on which XNNPACK cannot run grouped 4-bit weights.
  kAvx2,         // Both use AVX2.
  kAvx2AndVnni,  // Both have 256-bit dot products for int8 weights.
  kEarlyAvx512,  // XNNPACK has 512-bit kernels, though not for grouped 4-bit weights.
  kAvx512Vnni,   // Both use AVX-512 with VNNI.
  kArm,          // Not measured, and without dot products.
  kArmDot,       // Not measured.
  kWasm,         // XNNPACK has no SIMD for grouped 4-bit weights.
};

Cpu this_cpu();
// Highway has no target for these, so the loops for AVX2 use them in assembly.
bool has_vex_dot_products();

}  // namespace xg::runtime
