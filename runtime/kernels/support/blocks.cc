#include "runtime/kernels/support/blocks.h"

#include <cstring>

#include "base/checked.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

// Shorter runs are moved faster one element at a time.
constexpr int64_t kShortestRun = 12;

}  // namespace

Blocks::Blocks(const IndexSpace& elements, int64_t limit) : elements_(elements), starts_(elements) {
  if (elements.count() == 0) return;
  int64_t whole = 1;
  while (starts_.rank() > 1 && starts_.inner_size() <= limit / whole) {
    whole *= starts_.inner_size();
    starts_.drop_inner();
  }
  const int64_t piece = std::min(starts_.inner_size(), limit / whole);
  longest_ = whole * piece;
  cut_elements_ = whole * starts_.inner_size();
  starts_.tile_inner(piece);
}

bool Blocks::repeats(size_t operand) const {
  for (int axis = 0; axis < starts_.rank(); ++axis) {
    if (starts_.stride(operand, axis) != 0) return false;
  }
  return true;
}

BlockLayout::BlockLayout(int64_t stride, DType dtype)
    : run_stride_(stride),
      width_(size_of(dtype)),
      widen_(convert_loop(dtype, lane_type(dtype))),
      narrow_(convert_loop(lane_type(dtype), dtype)),
      in_place_(stride == 1 && widen_ == nullptr) {}

BlockLayout::BlockLayout(const Blocks& blocks, size_t operand, DType dtype)
    : BlockLayout(blocks.longest() > 1 ? blocks.elements_.inner_stride(operand) : 1, dtype) {
  const IndexSpace& space = blocks.elements_;
  run_length_ = space.inner_size();
  for (int axis = space.rank() - 2; axis >= 0 && space.stride(operand, axis) == run_length_ * run_stride_; --axis) {
    run_length_ *= space.size(axis);
  }
  if (run_length_ >= blocks.longest()) return;
  if (run_length_ < kShortestRun) run_length_ = 1;
  for (int64_t index = 0; index < blocks.longest(); index += run_length_) {
    run_starts_.push_back(space.offset(operand, space.locate(index)));
  }
  in_place_ = false;
}

const void* BlockLayout::read_copy(const std::byte* start, int64_t count, Slot& slot, Slot& spare) const {
  if (!is_dense()) {
    std::byte* packed = widen_ != nullptr ? spare.bytes : slot.bytes;
    with_width(width_, [&]<typename T>(T) {
      const T* from = reinterpret_cast<const T*>(start);
      T* to = reinterpret_cast<T*>(packed);
      const int64_t* starts = run_starts_.data();
      if (run_starts_.empty()) {
        copy_line(sizeof(T), count, from, run_stride_, to, 1);
      } else if (run_length_ == 1) {
        for (int64_t i = 0, end = count; i < end; ++i) std::memcpy(to + i, from + starts[i], sizeof(T));
      } else {
        for (int64_t i = 0; i < count; i += run_length_) {
          copy_line(sizeof(T), run_length_, from + *starts++, run_stride_, to + i, 1);
        }
      }
    });
    start = packed;
  }
  if (widen_ != nullptr) widen_(slot.bytes, start, nullptr, nullptr, count);
  return slot.bytes;
}

void BlockLayout::write(const void* values, int64_t count, std::byte* start, Slot& spare) const {
  if (narrow_ != nullptr) {
    const bool direct = is_dense() && count % kLoopPadding == 0;
    narrow_(direct ? start : spare.bytes, values, nullptr, nullptr, count);
    if (direct) return;
    values = spare.bytes;
  }
  with_width(width_, [&]<typename T>(T) {
    const T* from = static_cast<const T*>(values);
    T* to = reinterpret_cast<T*>(start);
    const int64_t* starts = run_starts_.data();
    if (run_starts_.empty()) {
      copy_line(sizeof(T), count, from, 1, to, run_stride_);
    } else if (run_length_ == 1) {
      for (int64_t i = 0, end = count; i < end; ++i) std::memcpy(to + starts[i], from + i, sizeof(T));
    } else {
      for (int64_t i = 0; i < count; i += run_length_) {
        copy_line(sizeof(T), run_length_, from + i, 1, to + *starts++, run_stride_);
      }
    }
  });
}

void BlockLayout::list_offsets(int64_t first, int64_t count, int64_t* to) const {
  const int64_t length = run_starts_.empty() ? count : run_length_;
  const int64_t stride = run_stride_;
  for (int64_t done = 0, run = 0; done < count; done += length, ++run) {
    const int64_t start = first + (run_starts_.empty() ? 0 : run_starts_[run]);
    for (int64_t i = 0; i < length; ++i) to[done + i] = start + i * stride;
  }
}

}  // namespace xg::runtime
