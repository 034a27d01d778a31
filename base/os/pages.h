#pragma once

// Memory that comes straight from the system: zero until written, resident only once touched, and really given back.

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "base/status.h"

namespace xg {

enum class PageSize : uint8_t {
  kSmall,  // For memory of which only a part may be used.
  kHuge,   // Where the system has huge pages, every whole one of the block is.
};

// A page-aligned block, followed by the spare bytes that XNNPACK and the kernels may read.
class Pages {
 public:
  static Result<Pages> allocate(uint64_t size, PageSize page_size);

  Pages() = default;
  Pages(Pages&& other) noexcept;
  Pages& operator=(Pages&& other) noexcept;
  ~Pages();

  std::byte* data() const { return mapping_.data(); }
  size_t capacity() const;

  // Whether the block holds `size` bytes without wasting much.
  bool suits(uint64_t size) const;
  // Gives back what lies past `size` bytes.
  void trim(size_t size);

 private:
  std::span<std::byte> mapping_;
};

// Hands out 64-byte aligned blocks that last as long as the pool, to any number of threads.
class PagePool {
 public:
  // Says how much is likely to be asked for, so that it can be one run of huge pages.
  void expect(uint64_t bytes) { expected_ = bytes; }
  // Null if there is no memory.
  std::byte* allocate(uint64_t size);
  // Gives back the unused end of the last huge page.
  void trim();

 private:
  std::mutex mutex_;
  std::vector<Pages> chunks_;
  size_t used_ = 0;  // Of the last chunk.
  uint64_t expected_ = 0;
};

Status out_of_memory(uint64_t size);

}  // namespace xg
