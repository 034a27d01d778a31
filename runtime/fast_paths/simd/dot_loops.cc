#include "runtime/fast_paths/simd/dot_loops.h"

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/fast_paths/simd/dot_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "runtime/fast_paths/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

// Only the targets that use these loops pay for unrolling in code.
template <bool kVex>
constexpr int64_t kDotWordsPerStep = kHasVnni || kVex ? 2 : 1;

void make_unsigned(const int8_t* from, int64_t count, uint8_t* to) {
  const IntVec sign = hn::BitCast(Ints(), hn::Set(UnsignedBytes(), 0x80));
  for (int64_t i = 0; i < count; i += kVectorBytes) store_words(hn::Xor(load_words(from + i), sign), to + i);
}

template <bool kVex, size_t kRows>
HWY_INLINE void add_dot_products(const ByteFactors& factors, int64_t row, Prefetcher& prefetcher,
                                 IntVec (&sums)[kRows][2]) {
  TileRows rows(factors.rows + row * factors.stride, factors.stride);
  const auto* panel = static_cast<const int32_t*>(factors.panel);
  const auto accumulate = [&](int64_t k) HWY_ATTR XG_INLINED_LAMBDA {
    const IntVec weights[2] = {load_words(panel + k * kPanel), load_words(panel + k * kPanel + kLanes)};
    XG_UNROLL for (size_t i = 0; i < kRows; ++i) {
      const IntVec word = splat_word(rows.at(i, k));
      XG_UNROLL for (size_t j = 0; j < 2; ++j) sums[i][j] = multiply_add_quads<kVex>(word, weights[j], sums[i][j]);
    }
  };
  int64_t left = factors.depth;
  for (; left >= kDotWordsPerStep<kVex>;
       left -= kDotWordsPerStep<kVex>, rows.advance(kDotWordsPerStep<kVex>), panel += kDotWordsPerStep<kVex> * kPanel) {
    prefetcher.step();
    XG_UNROLL for (int64_t k = 0; k < kDotWordsPerStep<kVex>; ++k) accumulate(k);
  }
  if (kDotWordsPerStep<kVex> > 1 && left > 0) accumulate(0);
}

class StaticTiles {
 public:
  HWY_INLINE StaticTiles(const StaticFinish& finish, Block<int8_t> out)
      : requantizer_(finish.range),
        bias_{load_words(finish.bias), load_words(finish.bias + kLanes)},
        scales_{load(finish.scales), load(finish.scales + kLanes)},
        out_(out) {}

  HWY_INLINE IntVec start(int64_t /*row*/, size_t vector) const { return bias_[vector]; }

  HWY_INLINE void store(int64_t row, const IntVec (&sums)[2]) const {
    requantizer_.store(hn::OrderedDemote2To(Shorts(), requantizer_.scale(sums[0], scales_[0]),
                                            requantizer_.scale(sums[1], scales_[1])),
                       out_.data + row * out_.stride, out_.channels);
  }

 private:
  Requantizer requantizer_;
  IntVec bias_[2];
  FloatVec scales_[2];
  Block<int8_t> out_;
};

class DynamicTiles {
 public:
  HWY_INLINE DynamicTiles(const DynamicFinish& finish, Block<float> out)
      : finisher_(finish.floats), finish_(finish), out_(out) {}

  HWY_INLINE IntVec start(int64_t row, size_t vector) const {
    return hn::Mul(hn::Set(Ints(), INT8_MIN - finish_.rows[row].zero_point),
                   load_words(finish_.weight_sums + vector * kLanes));
  }

  HWY_INLINE void store(int64_t row, const IntVec (&sums)[2]) const {
    const FloatVec row_scale = splat(finish_.rows[row].scale);
    XG_UNROLL for (int64_t j = 0; j < 2; ++j) {
      const FloatVec y =
          hn::Mul(hn::Mul(hn::ConvertTo(Floats(), sums[j]), row_scale), load(finish_.scales + j * kLanes));
      finisher_.store(y, j, out_.data + row * out_.stride, out_.channels);
    }
  }

 private:
  FloatFinisher finisher_;
  DynamicFinish finish_;
  Block<float> out_;
};

template <bool kVex, size_t kRows, typename Tiles>
HWY_INLINE void multiply_dot_tile(const ByteFactors& factors, int64_t row, Prefetcher& prefetcher, const Tiles& tiles) {
  IntVec sums[kRows][2];
  XG_UNROLL for (size_t i = 0; i < 2 * kRows; ++i) sums[i / 2][i % 2] = tiles.start(row + i / 2, i % 2);
  add_dot_products<kVex>(factors, row, prefetcher, sums);
  XG_UNROLL for (size_t i = 0; i < kRows; ++i) tiles.store(row + i, sums[i]);
}

template <bool kVex, typename Tiles, typename Finish, typename T>
void multiply_dot_tiles(const ByteFactors& described, const Finish& finish, Block<T> out) {
  const ByteFactors factors = described;
  const Tiles tiles(finish, out);
  Prefetcher prefetcher(factors.upcoming, count_tiles(out.rows) * (factors.depth / kDotWordsPerStep<kVex>));
  for_each_tile(out.rows, [&](auto height, int64_t row) HWY_ATTR XG_INLINED_LAMBDA {
    multiply_dot_tile<kVex, height>(factors, row, prefetcher, tiles);
  });
}

template <bool kVex>
constexpr DotLoops kLoops{make_unsigned, multiply_dot_tiles<kVex, StaticTiles>, multiply_dot_tiles<kVex, DynamicTiles>};

const DotLoops* loops() { return has_vex_dot_products() ? &kLoops<kMayHaveVex> : &kLoops<false>; }

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(loops);

const DotLoops& dot_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace xg::runtime
#endif
