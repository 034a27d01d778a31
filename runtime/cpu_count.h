#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace xg::runtime {

// The number of performance cores that this process may use, at least 1.
size_t default_thread_count();

// The same on Linux, for a process with this affinity that sees /sys and /proc below `root`.
size_t count_usable_cores(std::span<const int> processors, const std::string& root);

}  // namespace xg::runtime
