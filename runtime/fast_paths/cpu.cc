#include "runtime/fast_paths/cpu.h"

#include <cpuinfo.h>

#include "base/compiler.h"
#include "runtime/kernels/kernels.h"

namespace xg::runtime {

bool has_vex_dot_products() {
  static const bool kHasThem = XG_HAS_GNU_EXTENSIONS && cpuinfo_initialize() && cpuinfo_has_x86_avxvnni();
  return kHasThem;
}

Cpu this_cpu() {
  if (CPUINFO_ARCH_WASM || CPUINFO_ARCH_WASMSIMD) return Cpu::kWasm;
  if (!cpuinfo_initialize()) return Cpu::kOther;
  if (cpuinfo_has_arm_neon()) return cpuinfo_has_arm_neon_dot() ? Cpu::kArmDot : Cpu::kArm;
  if (!cpuinfo_has_x86_sse2()) return Cpu::kOther;
  if (!cpuinfo_has_x86_avx2()) return Cpu::kBeforeAvx2;
  if (simd_target() == "AVX3_DL") return Cpu::kAvx512Vnni;
  if (simd_target() != "AVX2") return Cpu::kOther;
  if (cpuinfo_has_x86_avx512f()) return cpuinfo_has_x86_avx512vnni() ? Cpu::kOther : Cpu::kEarlyAvx512;
  return has_vex_dot_products() ? Cpu::kAvx2AndVnni : Cpu::kAvx2;
}

}  // namespace xg::runtime
