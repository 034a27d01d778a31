#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace xg::runtime {

// Places blocks in an arena in the order in which they come to life and die. A block takes the tightest hole, so memory
// that was just read is written next, while it is still in the cache.
class MemoryPlan {
 public:
  // The block's offset, a multiple of 64.
  uint64_t place(uint64_t size);
  void free(uint64_t offset, uint64_t size);

  uint64_t size() const { return size_; }

 private:
  struct Hole {
    uint64_t offset;
    uint64_t size;
  };

  std::vector<Hole> holes_;  // By offset, and never adjacent.
  uint64_t size_ = 0;
};

// Fails if `what` would take more memory than one block may.
Status check_memory_limit(std::string_view what, uint64_t bytes);

}  // namespace xg::runtime
