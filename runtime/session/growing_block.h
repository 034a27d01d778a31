#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/os/pages.h"

namespace xg::runtime {

// Memory for sizes that show only during a call. A call like the last allocates nothing.
class GrowingBlock {
 public:
  std::byte* data() const { return pages_.data(); }

  // Keeps the first `kept` bytes.
  Status reserve(uint64_t bytes, uint64_t kept = 0) {
    most_ = std::max(most_, bytes);
    if (pages_.data() != nullptr && bytes <= pages_.capacity()) return {};
    if (kept == 0) pages_ = {};
    XG_ASSIGN(Pages larger, Pages::allocate(bytes + bytes / 2, PageSize::kHuge));
    if (kept > 0) std::memcpy(larger.data(), pages_.data(), static_cast<size_t>(kept));
    pages_ = std::move(larger);
    return {};
  }

  // Gives back memory of which the last call used little.
  void begin_call() {
    if (!pages_.suits(std::exchange(most_, 0))) pages_ = {};
  }

 private:
  Pages pages_;
  uint64_t most_ = 0;
};

}  // namespace xg::runtime
