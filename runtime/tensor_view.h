#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/dtype.h"
#include "base/limits.h"

namespace xg::runtime {

class PagedTable;

// A step's operand at the current input sizes. The session has checked that every element lies inside its buffer, and
// that kSpareBytes after the buffer can be read (never written).
struct TensorView {
  DType dtype = DType::kF32;
  bool is_state = false;
  int rank = 0;
  std::array<int64_t, kMaxRank> sizes{};
  std::array<int64_t, kMaxRank> strides{};  // In elements. An input's may be 0 or negative.
  std::byte* data = nullptr;                // Element 0.
  const PagedTable* paged = nullptr;  // If set, on the data of a gather, an element must be fetched before it is read.

  std::span<const int64_t> shape() const { return {sizes.data(), static_cast<size_t>(rank)}; }

  int64_t elements() const {
    int64_t count = 1;
    for (const int64_t size : shape()) count *= size;
    return count;
  }

  bool is_dense() const {
    if (elements() == 0) return true;
    int64_t expected = 1;
    for (int axis = rank - 1; axis >= 0; --axis) {
      if (sizes[axis] != 1 && strides[axis] != expected) return false;
      expected *= sizes[axis];
    }
    return true;
  }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

}  // namespace xg::runtime
