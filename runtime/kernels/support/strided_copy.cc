// Copies are bound by memory, so the baseline's 128-bit vectors serve every CPU.

#include "runtime/kernels/support/strided_copy.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "runtime/kernels/simd/targets.h"
// After the choice of targets.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace xg::runtime {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
constexpr int64_t kLanes = 16 / sizeof(T);

template <typename T>
void copy_line_of(int64_t count, const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  const hn::Full128<T> d;
  if (to_stride != 1 || count < kLanes<T> || (from_stride != 0 && from_stride != 1)) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, sizeof(T));
  } else if (from_stride == 1) {
    std::memcpy(to, from, count * sizeof(T));
  } else {
    T value;
    std::memcpy(&value, from, sizeof(T));
    const auto repeated = hn::Set(d, value);
    for (int64_t i = 0; i < count - kLanes<T>; i += kLanes<T>) hn::StoreU(repeated, d, to + i);
    hn::StoreU(repeated, d, to + count - kLanes<T>);
  }
}

// Interleaving the two halves of a square's rows log2(n) times transposes it.
template <typename T>
HWY_INLINE void transpose_square(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  constexpr int64_t kSide = kLanes<T>;
  constexpr int64_t kRounds = std::countr_zero(uint64_t{kSide});
  const hn::Full128<T> d;
  hn::Vec<decltype(d)> rows[kSide];
  hn::Vec<decltype(d)> mixed[kSide];
  XG_UNROLL for (int64_t i = 0; i < kSide; ++i) rows[i] = hn::LoadU(d, from + i * from_stride);
  XG_UNROLL for (int64_t round = 0; round < kRounds; ++round) {
    XG_UNROLL for (int64_t i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + kSide / 2]);
    }
    XG_UNROLL for (int64_t i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
  XG_UNROLL for (int64_t i = 0; i < kSide; ++i) hn::StoreU(rows[i], d, to + i * to_stride);
}

// to[row * to_stride + column] = from[column * from_stride + row]. Squares at the edges overlap their neighbours.
template <typename T>
void transpose(int64_t rows, int64_t columns, const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  constexpr int64_t kSide = kLanes<T>;
  constexpr int64_t kCacheLine = 64 / sizeof(T);
  for (int64_t band = 0; band < rows; band += kCacheLine) {
    for (int64_t next_column = 0; next_column < columns; next_column += kSide) {
      const int64_t column = std::min(next_column, columns - kSide);
      for (int64_t next_row = band; next_row < std::min(rows, band + kCacheLine); next_row += kSide) {
        const int64_t row = std::min(next_row, rows - kSide);
        transpose_square(from + column * from_stride + row, from_stride, to + row * to_stride + column, to_stride);
      }
    }
  }
}

// The planes of a colour image to its pixels. Each pixel is stored with a fourth element, which the next replaces.
template <typename T>
void interleave_three(int64_t pixels, const T* from, int64_t plane, T* to) {
  const hn::Full128<T> d;
  int64_t i = 0;
  if constexpr (sizeof(T) == 1 || sizeof(T) == 4) {
    for (; i + kLanes<T> < pixels; i += kLanes<T>) {
      alignas(16) T padded[4 * kLanes<T>];
      const auto blue = hn::LoadU(d, from + 2 * plane + i);
      hn::StoreInterleaved4(hn::LoadU(d, from + i), hn::LoadU(d, from + plane + i), blue, blue, d, padded);
      XG_UNROLL for (int64_t j = 0; j < kLanes<T>; ++j) std::memcpy(to + 3 * (i + j), padded + 4 * j, 4 * sizeof(T));
    }
  }
  for (int64_t colour = 0; colour < 3; ++colour)
    copy_line_of(pixels - i, from + colour * plane + i, 1, to + 3 * i + colour, 3);
}

template <typename T>
void copy_plane_of(int64_t rows, int64_t columns, const T* from, PlaneStrides source, T* to, PlaneStrides target) {
  const auto swap_axes = [&] {
    std::swap(rows, columns);
    std::swap(source.row, source.column);
    std::swap(target.row, target.column);
  };
  if (target.row == 1) swap_axes();
  if (target.column == 1 && source.row == 1 && source.column != 0 && std::min(rows, columns) >= kLanes<T>) {
    transpose(rows, columns, from, source.column, to, target.row);
    return;
  }
  if (columns == 3 && target.column == 1 && target.row == 3 && source.row == 1) {
    interleave_three(rows, from, source.column, to);
    return;
  }
  if (columns < kLanes<T> && rows > columns) swap_axes();
  for (int64_t row = 0; row < rows; ++row) {
    copy_line_of(columns, from + row * source.row, source.column, to + row * target.row, target.column);
  }
}

}  // namespace
}  // namespace xg::runtime
HWY_AFTER_NAMESPACE();

namespace xg::runtime {

void copy_line(size_t width, int64_t count, const void* from, int64_t from_stride, void* to, int64_t to_stride) {
  with_width(width, [&]<typename T>(T) {
    copy_line_of(count, static_cast<const T*>(from), from_stride, static_cast<T*>(to), to_stride);
  });
}

void copy_plane(size_t width, int64_t rows, int64_t columns, const void* from, PlaneStrides from_strides, void* to,
                PlaneStrides to_strides) {
  with_width(width, [&]<typename T>(T) {
    copy_plane_of(rows, columns, static_cast<const T*>(from), from_strides, static_cast<T*>(to), to_strides);
  });
}

}  // namespace xg::runtime
