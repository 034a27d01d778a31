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

template <bool kVex, size_t kRows, size_t kVectors>
HWY_INLINE void add_dot_products(const ByteFactors& factors, int64_t row, Prefetcher& prefetcher,
                                 IntVec (&sums)[kRows][kVectors]) {
  TileRows rows(factors.rows + row * factors.stride, factors.stride);
  const auto* panel = static_cast<const int32_t*>(factors.panel);
  const auto accumulate = [&](int64_t k) HWY_ATTR XG_INLINED_LAMBDA {
    IntVec weights[kVectors];
    XG_UNROLL for (size_t j = 0; j < kVectors; ++j) weights[j] = load_weights(panel, factors.depth, k, j);
    XG_UNROLL for (size_t i = 0; i < kRows; ++i) {
      const IntVec word = splat_word(rows.at(i, k));
      XG_UNROLL for (size_t j = 0; j < kVectors; ++j) sums[i][j] =
          multiply_add_quads<kVex>(word, weights[j], sums[i][j]);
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
  HWY_INLINE StaticTiles(const StaticFinish& finish, const Block<int8_t>& out)
      : requantizer_(finish.range), bias_(finish.bias), scales_(finish.scales), out_(out) {}

  HWY_INLINE IntVec start(int64_t /*row*/, size_t vector) const { return load_words(bias_ + vector * kLanes); }

  template <size_t kVectors>
  HWY_INLINE void store(int64_t row, const IntVec (&sums)[kVectors]) const {
    const auto scaled = [&](size_t j) HWY_ATTR XG_INLINED_LAMBDA {
      return requantizer_.scale(sums[j], load(scales_ + j * kLanes));
    };
    int8_t* to = out_.data + row * out_.stride;
    if constexpr (kVectors == 4) {
      requantizer_.store(scaled(0), scaled(1), scaled(2), scaled(3), to);
    } else {
      requantizer_.store(hn::OrderedDemote2To(Shorts(), scaled(0), scaled(kVectors - 1)), to, out_.channels);
    }
  }

 private:
  Requantizer requantizer_;
  const int32_t* bias_;
  const float* scales_;
  Block<int8_t> out_;
};

class DynamicTiles {
 public:
  HWY_INLINE DynamicTiles(const DynamicFinish& finish, const Block<float>& out)
      : finisher_(finish.floats), finish_(finish), out_(out) {}

  HWY_INLINE IntVec start(int64_t row, size_t vector) const {
    return hn::Mul(hn::Set(Ints(), INT8_MIN - finish_.rows[row].zero_point),
                   load_words(finish_.weight_sums + vector * kLanes));
  }

  template <size_t kVectors>
  HWY_INLINE void store(int64_t row, const IntVec (&sums)[kVectors]) const {
    const FloatVec row_scale = splat(finish_.rows[row].scale);
    XG_UNROLL for (size_t j = 0; j < kVectors; ++j) {
      const FloatVec y =
          hn::Mul(hn::Mul(hn::ConvertTo(Floats(), sums[j]), row_scale), load(finish_.scales + j * kLanes));
      finisher_.store(y, j, out_.data + row * out_.stride, kVectors == 4 ? 2 * kPanel : out_.channels);
    }
  }

 private:
  FloatFinisher finisher_;
  DynamicFinish finish_;
  Block<float> out_;
};

template <bool kVex, size_t kRows, size_t kVectors, typename Tiles, typename Finish, typename T>
HWY_NOINLINE void multiply_dot_tiles(const ByteFactors& described, int64_t row, int64_t end,
                                     Prefetcher& shared_prefetcher, const Finish& finish, const Block<T>& out) {
  const ByteFactors factors = described;
  const Tiles tiles(finish, out);
  Prefetcher prefetcher = shared_prefetcher;
  for (; row < end; row += kRows) {
    IntVec sums[kRows][kVectors];
    XG_UNROLL for (size_t i = 0; i < kRows; ++i) {
      XG_UNROLL for (size_t j = 0; j < kVectors; ++j) sums[i][j] = tiles.start(row + i, j);
    }
    add_dot_products<kVex>(factors, row, prefetcher, sums);
    XG_UNROLL for (size_t i = 0; i < kRows; ++i) tiles.store(row + i, sums[i]);
  }
  shared_prefetcher = prefetcher;
}

template <bool kVex, typename Tiles, typename Finish, typename T>
void multiply_dots(const ByteFactors& factors, const Finish& finish, const Block<T>& out) {
  Prefetcher prefetcher(factors.upcoming, count_tiles(out.rows) * (factors.depth / kDotWordsPerStep<kVex>));
  with_vectors(out.channels, [&]<size_t kVectors>(std::integral_constant<size_t, kVectors>) HWY_ATTR {
    constexpr size_t kBuilt = kHasVnni ? kVectors : 2;
    for_each_height(out.rows, [&](auto height, int64_t row, int64_t end) HWY_ATTR {
      multiply_dot_tiles<kVex, height, kBuilt, Tiles>(factors, row, end, prefetcher, finish, out);
    });
  });
}

template <bool kVex>
constexpr DotLoops kLoops{make_unsigned, multiply_dots<kVex, StaticTiles>, multiply_dots<kVex, DynamicTiles>};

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
