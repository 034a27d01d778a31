#pragma once

// Which fast path runs which layers, on which CPUs.

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "runtime/fast_paths/cpu.h"
#include "runtime/fast_paths/layer.h"

namespace xg::runtime {

// Takes what find_layers() gives. Each works on any CPU.
using FastPathMaker = std::unique_ptr<FastPath>(std::span<const Layer> layers);

struct FastPathRow {
  std::string_view name;
  Layer::Arithmetic arithmetic;
  uint32_t cpus;  // A bit for each Cpu.
  bool (*suits)(const Layer& layer);
  FastPathMaker* make;
  bool is_needed = false;  // XNNPACK would fail or lose accuracy, so this is no matter of speed.
};

std::span<const FastPathRow> fast_path_table();

// The first row that fits, or null if XNNPACK should run the layers.
const FastPathRow* choose_fast_path(std::span<const Layer> layers, Cpu cpu, bool only_if_needed = false);

}  // namespace xg::runtime
