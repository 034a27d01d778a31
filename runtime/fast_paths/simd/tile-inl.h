// What the products' loops are built from. Highway includes this once for each target.
#if defined(XG_SIMD_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef XG_SIMD_TILE_INL_H
#undef XG_SIMD_TILE_INL_H
#else
#define XG_SIMD_TILE_INL_H
#endif

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "runtime/fast_paths/cpu.h"
#include "runtime/fast_paths/simd/product_loops.h"
#include "runtime/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {

using Shorts = hn::ScalableTag<int16_t>;
using SignedBytes = hn::ScalableTag<int8_t>;
using UnsignedBytes = hn::ScalableTag<uint8_t>;
using ShortVec = hn::Vec<Shorts>;

inline constexpr int64_t kPanel = 2 * kLanes;
inline constexpr int64_t kVectorBytes = 4 * kLanes;
inline constexpr bool kHasVnni = HWY_TARGET <= HWY_AVX3_DL;
// With 32 registers a tile spans two panels, and so loads a third less for each product.
inline constexpr int64_t kPanelsAtOnce = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3 ? 2 : 1;
inline constexpr bool kMayHaveVex = HWY_TARGET == HWY_AVX2;

HWY_INLINE IntVec load_words(const void* from) {
  return hn::BitCast(Ints(), hn::LoadU(UnsignedBytes(), static_cast<const uint8_t*>(from)));
}

template <typename V>
HWY_INLINE void store_words(V value, void* to) {
  hn::StoreU(hn::BitCast(UnsignedBytes(), value), UnsignedBytes(), static_cast<uint8_t*>(to));
}

HWY_INLINE IntVec splat_word(const void* from) {
  int32_t word;
  std::memcpy(&word, from, sizeof word);
  return hn::Set(Ints(), word);
}

// Stops the compiler from reordering a chain of integer additions, which would run it out of registers.
template <typename V>
HWY_INLINE V pinned(V value) {
#if HWY_ARCH_X86 && XG_HAS_GNU_EXTENSIONS
  asm volatile("" : "+v"(value.raw));
#endif
  return value;
}

HWY_INLINE IntVec multiply_add_pairs(IntVec a, IntVec b, IntVec sum) {
#if HWY_TARGET == HWY_AVX3_DL && XG_HAS_GNU_EXTENSIONS
  // GCC copies the sum to another register and back around this instruction's intrinsic.
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "vm"(b.raw));
  return sum;
#else
  return pinned(hn::Add(sum, hn::WidenMulPairwiseAdd(Ints(), hn::BitCast(Shorts(), a), hn::BitCast(Shorts(), b))));
#endif
}

// `kVex` is for AVX2, if has_vex_dot_products().
template <bool kVex = false>
HWY_INLINE IntVec multiply_add_quads(IntVec unsigned_words, IntVec signed_words, IntVec sum) {
#if HWY_TARGET == HWY_AVX2 && XG_HAS_GNU_EXTENSIONS
  if constexpr (kVex) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(unsigned_words.raw), "x"(signed_words.raw));
    return sum;
  }
#endif
#if HWY_TARGET == HWY_AVX3_DL && XG_HAS_GNU_EXTENSIONS
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(unsigned_words.raw), "v"(signed_words.raw));
  return sum;
#else
  return hn::SumOfMulQuadAccumulate(Ints(), hn::BitCast(UnsignedBytes(), unsigned_words),
                                    hn::BitCast(SignedBytes(), signed_words), sum);
#endif
}

// Sums of the products of unsigned and signed bytes, four to a lane. Without VNNI they are held as two 16-bit halves,
// and the caller must know that neither overflows.
template <bool kVex = false>
class ByteSums {
 public:
  // Clang would compile an implicit one without the target's features, and could then not inline the vector's own.
  HWY_INLINE ByteSums() : start_(hn::Zero(Ints())) {}

  HWY_INLINE void start_from(IntVec start) { start_ = start; }

  HWY_INLINE void accumulate(bool first, IntVec unsigned_words, IntVec signed_words) {
    if constexpr (kIsWide) {
      sums_ = multiply_add_quads<kVex>(unsigned_words, signed_words, first ? start_ : sums_);
    } else {
      const ShortVec products = hn::SatWidenMulPairwiseAdd(Shorts(), hn::BitCast(UnsignedBytes(), unsigned_words),
                                                           hn::BitCast(SignedBytes(), signed_words));
      sums_ = pinned(hn::BitCast(Ints(), first ? products : hn::Add(hn::BitCast(Shorts(), sums_), products)));
    }
  }

  HWY_INLINE IntVec total() const {
    if constexpr (kIsWide) return sums_;
    return hn::Add(start_, hn::WidenMulPairwiseAdd(Ints(), hn::BitCast(Shorts(), sums_), hn::Set(Shorts(), 1)));
  }

 private:
  static constexpr bool kIsWide = kHasVnni || kVex;

  IntVec start_;
  IntVec sums_;
};

// A position in each row of a tile. Two addresses and a stride reach all six rows.
class TileRows {
 public:
  HWY_INLINE TileRows(const void* first, int64_t stride_in_bytes)
      : upper_(reinterpret_cast<uintptr_t>(first)), stride_(stride_in_bytes), lower_(upper_ + 3 * stride_) {}

  HWY_INLINE const void* at(size_t row, int64_t word) const {
    return reinterpret_cast<const void*>((row < 3 ? upper_ : lower_) + row % 3 * stride_ + word * 4);
  }

  HWY_INLINE void advance(int64_t words) {
    upper_ += words * 4;
    lower_ += words * 4;
#if XG_HAS_GNU_EXTENSIONS
    // Otherwise GCC works out every offset before the loop, and keeps them on the stack.
    asm("" : "+r"(upper_), "+r"(lower_), "+r"(stride_));
#endif
  }

 private:
  uintptr_t upper_;
  uintptr_t stride_;
  uintptr_t lower_;
};

// One vector of the weights at depth k, of panels that follow each other and are `depth` words deep.
HWY_INLINE IntVec load_weights(const int32_t* panel, int64_t depth, int64_t k, int64_t vector) {
  return load_words(panel + (vector / 2 * depth + k) * kPanel + vector % 2 * kLanes);
}

// Calls work(count as a type) with how many vectors hold this many channels: those of one panel, or of two full ones.
template <typename Work>
HWY_INLINE void with_vectors(int64_t channels, const Work& work) {
  if constexpr (kPanelsAtOnce == 2) {
    if (channels > kPanel) return work(std::integral_constant<size_t, 4>());
  }
  channels > kLanes ? work(std::integral_constant<size_t, 2>()) : work(std::integral_constant<size_t, 1>());
}

// The products of kWords words of each of kRows rows with a panel.
template <int64_t kWords, bool kSignedRows, size_t kRows, bool kVex>
HWY_INLINE void multiply_bytes(const TileRows& rows, const int32_t* panel, ByteSums<kVex> (&sums)[kRows][2]) {
  XG_UNROLL for (int64_t k = 0; k < kWords; ++k) {
    const IntVec weights[2] = {load_words(panel + k * kPanel), load_words(panel + k * kPanel + kLanes)};
    XG_UNROLL for (size_t i = 0; i < kRows; ++i) {
      const IntVec word = splat_word(rows.at(i, k));
      XG_UNROLL for (int64_t j = 0; j < 2; ++j) {
        sums[i][j].accumulate(k == 0, kSignedRows ? weights[j] : word, kSignedRows ? word : weights[j]);
      }
    }
  }
}

// The even and the odd bytes of a vector, as signed 16-bit lanes.
HWY_INLINE ShortVec odd_bytes(IntVec words) { return hn::ShiftRight<8>(hn::BitCast(Shorts(), words)); }
HWY_INLINE ShortVec even_bytes(IntVec words) {
  return hn::ShiftRight<8>(hn::ShiftLeft<8>(hn::BitCast(Shorts(), words)));
}

// Rounds to even, and saturates below only. Highway's own conversion spends three more instructions on the rest.
HWY_INLINE IntVec nearest(FloatVec x) {
#if HWY_ARCH_X86
  return hn::NearestIntInRange(Ints(), x);
#else
  return hn::NearestInt(x);
#endif
}

// XNNPACK's requantization in float32.
class Requantizer {
 public:
  HWY_INLINE explicit Requantizer(Int8Range range)
      : highest_(splat(static_cast<float>(range.max - range.zero_point))),
        zero_point_(hn::Set(Shorts(), static_cast<int16_t>(range.zero_point))),
        lowest_(hn::Set(SignedBytes(), static_cast<int8_t>(range.min))) {}

  HWY_INLINE IntVec scale(IntVec sums, FloatVec scales) const {
    return nearest(hn::Min(hn::Mul(hn::ConvertTo(Floats(), sums), scales), highest_));
  }

  HWY_INLINE void store(ShortVec scaled, int8_t* to, int64_t count) const {
    const auto bytes =
        hn::Max(hn::DemoteTo(Bytes(), hn::SaturatedAdd(scaled, zero_point_)), hn::LowerHalf(Bytes(), lowest_));
    if (HWY_LIKELY(count >= kPanel)) {
      hn::StoreU(bytes, Bytes(), to);
    } else {
      hn::StoreN(bytes, Bytes(), to, static_cast<size_t>(count));
    }
  }

  // For vectors of 512 bits. Demoting works within blocks of 128, and one permutation then puts all in order.
  HWY_INLINE void store(IntVec a, IntVec b, IntVec c, IntVec d, int8_t* to) const {
    const auto shorts = [&](IntVec low, IntVec high) HWY_ATTR XG_INLINED_LAMBDA {
      return hn::SaturatedAdd(hn::ReorderDemote2To(Shorts(), low, high), zero_point_);
    };
    const auto bytes = hn::Max(hn::ReorderDemote2To(SignedBytes(), shorts(a, b), shorts(c, d)), lowest_);
    alignas(64) static constexpr int32_t kOrder[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    store_words(hn::TableLookupLanes(hn::BitCast(Ints(), bytes), hn::SetTableIndices(Ints(), kOrder)), to);
  }

 private:
  using Bytes = hn::Rebind<int8_t, Shorts>;

  FloatVec highest_;
  ShortVec zero_point_;
  hn::Vec<SignedBytes> lowest_;
};

// Adds the bias and applies the bounds. NaN stays NaN.
class FloatFinisher {
 public:
  HWY_INLINE explicit FloatFinisher(const FloatFinish& finish)
      : bias_(finish.bias), min_(splat(finish.min)), max_(splat(finish.max)) {}

  // `vector` counts from the start of the panel.
  HWY_INLINE void store(FloatVec sums, int64_t vector, float* row, int64_t channels) const {
    const FloatVec biased = hn::Add(sums, load(bias_ + vector * kLanes));
    FloatVec y = hn::Min(max_, hn::Max(min_, biased));
    // Only x86 gives the second operand when either is NaN.
    if (!HWY_ARCH_X86) y = hn::IfThenElse(hn::IsNaN(biased), biased, y);
    if (HWY_LIKELY(channels >= (vector + 1) * kLanes)) {
      hn::StoreU(y, Floats(), row + vector * kLanes);
    } else if (channels > vector * kLanes) {
      store_some(y, row + vector * kLanes, channels - vector * kLanes);
    }
  }

 private:
  static HWY_NOINLINE void store_some(FloatVec y, float* to, int64_t count) { store_up_to(y, to, count); }

  const float* bias_;
  FloatVec min_;
  FloatVec max_;
};

// Spreads the fetching of the upcoming weights over the calls of step().
class Prefetcher {
 public:
  HWY_INLINE Prefetcher(Upcoming upcoming, int64_t steps)
      : next_(reinterpret_cast<uintptr_t>(upcoming.data)),
        stride_(std::min<int64_t>(upcoming.bytes / std::max<int64_t>(steps, 1) + 1, 512)) {}

  HWY_INLINE void step() {
    XG_PREFETCH(reinterpret_cast<const void*>(next_), 2);
    // With few rows, the weights are used up faster than a line a step.
    for (uintptr_t line = 64; HWY_UNLIKELY(line < stride_); line += 64)
      XG_PREFETCH(reinterpret_cast<const void*>(next_ + line), 2);
    next_ += stride_;
  }

 private:
  uintptr_t next_;
  uintptr_t stride_;
};

HWY_INLINE int64_t count_tiles(int64_t rows) { return (rows + kProductRows - 1) / kProductRows; }

// Calls tiles(height as a type, first row, end) for each run of tiles. They are of nearly equal height, since a low one
// leaves the CPU idle.
template <typename Tiles>
HWY_INLINE void for_each_height(int64_t rows, const Tiles& tiles) {
  const auto count = static_cast<uint32_t>(count_tiles(rows));
  if (count == 0) return;
  int64_t height = (static_cast<uint32_t>(rows) + count - 1) / count;
  for (int64_t row = 0, end = height * (rows - count * (height - 1)); row < rows; row = end, end = rows, --height) {
    switch (height) {
      case 1:
        tiles(std::integral_constant<size_t, 1>(), row, end);
        break;
      case 2:
        tiles(std::integral_constant<size_t, 2>(), row, end);
        break;
      case 3:
        tiles(std::integral_constant<size_t, 3>(), row, end);
        break;
      case 4:
        tiles(std::integral_constant<size_t, 4>(), row, end);
        break;
      case 5:
        tiles(std::integral_constant<size_t, 5>(), row, end);
        break;
      default:
        tiles(std::integral_constant<size_t, kProductRows>(), row, end);
    }
  }
}

// Calls tile(height as a type, first row).
template <typename Tile>
HWY_INLINE void for_each_tile(int64_t rows, const Tile& tile) {
  for_each_height(rows, [&](auto height, int64_t row, int64_t end) HWY_ATTR XG_INLINED_LAMBDA {
    for (; row < end; row += height) tile(height, row);
  });
}

}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
