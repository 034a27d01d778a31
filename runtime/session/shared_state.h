#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/os/pages.h"
#include "runtime/model/method.h"

namespace xg::runtime {

// A session's state. Buffers of one name are one buffer, whichever methods have them.
class SharedState {
 public:
  static Result<SharedState> lay_out(std::span<const Method> methods);

  // Gives the state its first contents, at new addresses. Zeros cost nothing until they are written.
  Status reset(uint64_t seed);
  Status clear();  // The same, but all zeros.

  // The memory of each distinct buffer, in an order that only the file decides.
  std::vector<std::span<std::byte>> buffers() const;

  std::byte* address(size_t method, size_t buffer) const { return memory_.data() + offsets_[method][buffer]; }

 private:
  struct Start {
    const Method* method;
    uint32_t buffer;
    uint64_t offset;
  };

  std::vector<std::vector<uint64_t>> offsets_;  // By method and buffer.
  std::vector<Start> starts_;                   // Where each distinct buffer is first declared.
  uint64_t bytes_ = 0;
  Pages memory_;
};

}  // namespace xg::runtime
