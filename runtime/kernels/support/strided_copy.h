#pragma once

#include <cstddef>
#include <cstdint>

namespace xg::runtime {

// Strides count elements of `width` bytes: 1, 2, 4 or 8.
struct PlaneStrides {
  int64_t row;
  int64_t column;
};

void copy_line(size_t width, int64_t count, const void* from, int64_t from_stride, void* to, int64_t to_stride);

// Transposes are done in registers, tile by tile.
void copy_plane(size_t width, int64_t rows, int64_t columns, const void* from, PlaneStrides from_strides, void* to,
                PlaneStrides to_strides);

// The line itself if it is contiguous, or else its copy in `spare`.
template <typename T>
const T* contiguous(const T* line, int64_t stride, int64_t count, T* spare) {
  if (stride == 1) return line;
  copy_line(sizeof(T), count, line, stride, spare, 1);
  return spare;
}

// Calls visit(T{}) with the unsigned integer type of `width` bytes.
template <typename Visit>
void with_width(size_t width, const Visit& visit) {
  switch (width) {
    case 1:
      return visit(uint8_t{});
    case 2:
      return visit(uint16_t{});
    case 4:
      return visit(uint32_t{});
    default:
      return visit(uint64_t{});
  }
}

}  // namespace xg::runtime
