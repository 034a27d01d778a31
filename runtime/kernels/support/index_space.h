#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/limits.h"

namespace xg::runtime {

using Dims = std::array<int64_t, kMaxRank>;

// The axes that several operands share, reduced to the fewest that visit the same elements.
class IndexSpace {
 public:
  static constexpr int kKeepOrder = -1;

  IndexSpace() = default;
  // Axes are reordered to follow the memory of operand `order_by`. There is always at least one.
  IndexSpace(std::span<const int64_t> sizes, std::vector<Dims> strides, int order_by);
  // One operand's elements, without the repeats of its broadcast axes.
  static IndexSpace distinct(std::span<const int64_t> sizes, const Dims& strides);

  int rank() const { return rank_; }
  int64_t count() const;
  int64_t size(int axis) const { return sizes_[axis]; }
  int64_t stride(size_t operand, int axis) const { return strides_[operand][axis]; }
  int64_t inner_size() const { return sizes_[rank_ - 1]; }
  int64_t inner_stride(size_t operand) const { return strides_[operand][rank_ - 1]; }

  // Makes `axis` the innermost.
  void move_inside(int axis);
  // Makes one step of the innermost axis cover `tile` of its elements.
  void tile_inner(int64_t tile);
  // Leaves the innermost axis to the caller's own loop.
  void drop_inner();

  Dims locate(int64_t index) const {
    Dims position;
    for (int axis = rank_ - 1; axis > 0; --axis) {
      position[axis] = index % sizes_[axis];
      index /= sizes_[axis];
    }
    position[0] = index;
    return position;
  }

  void advance(Dims& position) const {
    int axis = rank_ - 1;
    while (++position[axis] == sizes_[axis] && axis > 0) position[axis--] = 0;
  }

  int64_t offset(size_t operand, const Dims& position) const {
    int64_t total = 0;
    for (int axis = 0; axis < rank_; ++axis) total += position[axis] * strides_[operand][axis];
    return total;
  }

  // Calls visit(position) for each index of [begin, end).
  template <typename Visit>
  void for_each(int64_t begin, int64_t end, const Visit& visit) const {
    if (begin >= end) return;
    for (Dims position = locate(begin); begin < end; ++begin, advance(position)) visit(position);
  }

 private:
  void erase(int axis);

  int rank_ = 1;
  Dims sizes_{1};
  std::vector<Dims> strides_;
};

}  // namespace xg::runtime
