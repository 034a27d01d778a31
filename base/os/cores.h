#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace xg {

// A processor that the process may run on.
struct Processor {
  int number = 0;      // The system's.
  uint32_t core = 0;   // Threads of one core share its SIMD units, so they count once.
  uint32_t uarch = 0;  // A cpuinfo_uarch.
};

// The number of performance cores that this process may use, at least 1.
size_t default_thread_count();

// The same on Linux, for a process that may run on these processors and sees /sys and /proc below `root`.
size_t count_usable_cores(std::span<const Processor> processors, const std::string& root);

}  // namespace xg
