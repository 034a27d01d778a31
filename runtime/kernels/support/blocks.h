#pragma once

// Cuts strided operands into blocks that stay in the L1 cache, and moves blocks to and from their lane type.

#include <algorithm>
#include <vector>

#include "runtime/kernels/simd/map_loops.h"
#include "runtime/kernels/support/index_space.h"

namespace xg::runtime {

inline constexpr int64_t kBlockElements = 512;

// Room for a block of any type. The odd size keeps slots from aliasing in the cache.
struct alignas(64) Slot {
  std::byte bytes[kBlockElements * 8 + 192];

  template <typename T>
  T* as() {
    return reinterpret_cast<T*>(bytes);
  }
};

// A block is the innermost axes whole, and a piece of the next one.
class Blocks {
 public:
  Blocks() = default;
  explicit Blocks(const IndexSpace& elements, int64_t limit = kBlockElements);

  // Its offsets are those of each block's first element.
  const IndexSpace& starts() const { return starts_; }
  int64_t longest() const { return longest_; }
  int64_t length(const Dims& position) const {
    return std::min(longest_, cut_elements_ - position[starts_.rank() - 1] * longest_);
  }

  // Whether the operand holds the same values in every block.
  bool repeats(size_t operand) const;

 private:
  friend class BlockLayout;

  IndexSpace elements_;
  IndexSpace starts_;
  int64_t longest_ = 0;
  int64_t cut_elements_ = 0;  // Of the axis that is cut, with those inside it.
};

// Where one operand's elements lie within any block.
class BlockLayout {
 public:
  BlockLayout() = default;
  BlockLayout(const Blocks& blocks, size_t operand, DType dtype);
  // A single line of up to kBlockElements.
  BlockLayout(int64_t stride, DType dtype);

  // The block's values in their lane type: in place if they are stored so, or else in `slot`.
  const void* read(const std::byte* start, int64_t count, Slot& slot, Slot& spare) const {
    return in_place_ ? start : read_copy(start, count, slot, spare);
  }
  void write(const void* values, int64_t count, std::byte* start, Slot& spare) const;
  // Whether a MapLoop can put `count` results straight into the operand.
  bool takes_loop_output(int64_t count) const { return in_place_ && count % kLoopPadding == 0; }

  // The elements' offsets themselves, counted from `first`.
  void list_offsets(int64_t first, int64_t count, int64_t* to) const;

 private:
  const void* read_copy(const std::byte* start, int64_t count, Slot& slot, Slot& spare) const;
  bool is_dense() const { return run_starts_.empty() && run_stride_ == 1; }

  // The block is runs of evenly spaced elements. With no starts listed it is a single run.
  std::vector<int64_t> run_starts_;
  int64_t run_length_ = 1;
  int64_t run_stride_ = 1;
  size_t width_ = 0;
  MapLoop widen_ = nullptr;
  MapLoop narrow_ = nullptr;
  bool in_place_ = false;
};

}  // namespace xg::runtime
