#include "runtime/kernels/support/index_space.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/checked.h"

namespace xg::runtime {

IndexSpace::IndexSpace(std::span<const int64_t> sizes, std::vector<Dims> strides, int order_by)
    : strides_(std::move(strides)) {
  // Nothing bounds the strides of an empty operand, so they must not enter any arithmetic.
  if (const bool empty = std::find(sizes.begin(), sizes.end(), 0) != sizes.end(); empty || sizes.empty()) {
    sizes_[0] = empty ? 0 : 1;
    std::fill(strides_.begin(), strides_.end(), Dims{});
    return;
  }
  rank_ = static_cast<int>(sizes.size());
  std::copy(sizes.begin(), sizes.end(), sizes_.begin());
  for (int axis = rank_ - 1; axis >= 0; --axis) {
    if (sizes_[axis] == 1) erase(axis);
  }
  if (order_by != kKeepOrder) {
    const auto spacing = [&](int axis) {
      return strides_[order_by][axis] == 0 ? INT64_MAX : std::abs(strides_[order_by][axis]);
    };
    for (int unsorted = rank_; unsorted > 0; --unsorted) {
      int widest = 0;
      for (int axis = 1; axis < unsorted; ++axis) widest = spacing(axis) > spacing(widest) ? axis : widest;
      move_inside(widest);
    }
  }
  for (int axis = rank_ - 2; axis >= 0; --axis) {
    const auto continues = [&](const Dims& steps) { return steps[axis] == steps[axis + 1] * sizes_[axis + 1]; };
    if (!std::all_of(strides_.begin(), strides_.end(), continues)) continue;
    sizes_[axis + 1] *= sizes_[axis];
    erase(axis);
  }
}

IndexSpace IndexSpace::distinct(std::span<const int64_t> sizes, const Dims& strides) {
  IndexSpace space(sizes, {strides}, 0);
  if (space.stride(0, 0) == 0 && space.size(0) != 0) space.erase(0);  // Broadcast axes have merged into the first.
  return space;
}

int64_t IndexSpace::count() const {
  int64_t total = 1;
  for (int axis = 0; axis < rank_; ++axis) total *= sizes_[axis];
  return total;
}

void IndexSpace::move_inside(int axis) {
  const auto rotate = [&](Dims& dims) {
    for (int next = axis + 1; next < rank_; ++next) std::swap(dims[next - 1], dims[next]);
  };
  rotate(sizes_);
  std::for_each(strides_.begin(), strides_.end(), rotate);
}

void IndexSpace::tile_inner(int64_t tile) {
  sizes_[rank_ - 1] = ceil_div(inner_size(), tile);
  for (Dims& steps : strides_) steps[rank_ - 1] = inner_size() > 1 ? steps[rank_ - 1] * tile : 0;
}

void IndexSpace::drop_inner() {
  if (inner_size() != 0) erase(rank_ - 1);
}

void IndexSpace::erase(int axis) {
  move_inside(axis);
  sizes_[rank_ - 1] = 1;
  for (Dims& steps : strides_) steps[rank_ - 1] = 0;
  rank_ = std::max(rank_ - 1, 1);
}

}  // namespace xg::runtime
