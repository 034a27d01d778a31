#include "runtime/fast_paths/simd/product_loops.h"

#include <cmath>

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/fast_paths/simd/product_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "runtime/fast_paths/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

constexpr int64_t kWordsPerPrefetch = 4;

HWY_INLINE FloatVec multiply_add(IntVec a, IntVec b, FloatVec sum) {
  return add_product(hn::BitCast(Floats(), a), hn::BitCast(Floats(), b), sum);
}
HWY_INLINE IntVec multiply_add(IntVec a, IntVec b, IntVec sum) { return multiply_add_pairs(a, b, sum); }

template <typename T, size_t kRows, size_t kVectors>
HWY_INLINE void multiply_tile(const Factors& factors, int64_t row, Prefetcher& prefetcher, const FloatFinish* finish,
                              const Block<T>& out) {
  const hn::ScalableTag<T> d;
  hn::Vec<decltype(d)> sums[kRows][kVectors];
  XG_UNROLL for (size_t i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);
  TileRows rows(static_cast<const int32_t*>(factors.rows) + row * factors.stride, factors.stride * 4);
  const auto* panel = static_cast<const int32_t*>(factors.panel);
  const int64_t depth = factors.depth;
  const auto accumulate = [&](int64_t k) HWY_ATTR XG_INLINED_LAMBDA {
    IntVec weights[kVectors];
    XG_UNROLL for (size_t j = 0; j < kVectors; ++j) weights[j] = load_weights(panel, depth, k, j);
    XG_UNROLL for (size_t i = 0; i < kRows; ++i) {
      const void* at = rows.at(i, k);
      const IntVec word =
          hwy::IsFloat<T>() ? hn::BitCast(Ints(), splat(*static_cast<const float*>(at))) : splat_word(at);
      XG_UNROLL for (size_t j = 0; j < kVectors; ++j) sums[i][j] = multiply_add(word, weights[j], sums[i][j]);
    }
  };
  int64_t left = depth;
  for (; left >= kWordsPerPrefetch;
       left -= kWordsPerPrefetch, rows.advance(kWordsPerPrefetch), panel += kWordsPerPrefetch * kPanel) {
    prefetcher.step();
    XG_UNROLL for (int64_t k = 0; k < kWordsPerPrefetch; ++k) accumulate(k);
  }
  for (; left > 0; --left, rows.advance(1), panel += kPanel) accumulate(0);

  T* to = out.data + row * out.stride;
  if constexpr (hwy::IsFloat<T>()) {
    if (finish != nullptr && out.channels == kVectors * kLanes) {
      const FloatFinisher finisher(*finish);
      XG_UNROLL for (size_t i = 0; i < kRows; ++i) {
        XG_UNROLL for (size_t j = 0; j < kVectors; ++j)
            finisher.store(sums[i][j], j, to + i * out.stride, kVectors * kLanes);
      }
      return;
    }
  }
  XG_UNROLL for (size_t i = 0; i < kRows; ++i) {
    XG_UNROLL for (size_t j = 0; j < kVectors; ++j) hn::StoreU(sums[i][j], d, to + i * out.stride + j * kLanes);
  }
}

template <typename T, size_t kRows, size_t kVectors>
HWY_NOINLINE void multiply_tiles(const Factors& described, int64_t row, int64_t end, Prefetcher& shared_prefetcher,
                                 const FloatFinish* finish, const Block<T>& block) {
  const Factors factors = described;
  const Block<T> out = block;
  Prefetcher prefetcher = shared_prefetcher;
  for (; row < end; row += kRows) multiply_tile<T, kRows, kVectors>(factors, row, prefetcher, finish, out);
  shared_prefetcher = prefetcher;
}

template <typename T>
void multiply_words(const Factors& factors, const FloatFinish* finish, const Block<T>& out) {
  Prefetcher prefetcher(factors.upcoming, count_tiles(out.rows) * (factors.depth / kWordsPerPrefetch));
  with_vectors(out.channels, [&]<size_t kVectors>(std::integral_constant<size_t, kVectors>) HWY_ATTR {
    for_each_height(out.rows, [&](auto rows, int64_t row, int64_t end) HWY_ATTR {
      multiply_tiles<T, rows, kVectors>(factors, row, end, prefetcher, finish, out);
    });
  });
}

void finish_floats(const float* sums, const FloatFinish& finish, const Block<float>& out) {
  const FloatFinisher finisher(finish);
  auto [to, stride, rows, channels] = out;
  for (; rows > 0; --rows, sums += kPanel, to += stride) {
    XG_UNROLL for (int64_t j = 0; j < 2; ++j) finisher.store(load(sums + j * kLanes), j, to, channels);
  }
}

void multiply_floats(const Factors& factors, const FloatFinish* finish, const Block<float>& out) {
  if (finish == nullptr || out.channels % kLanes == 0) {
    multiply_words(factors, finish, out);
    return;
  }
  // The output has no room for whole vectors.
  alignas(64) float sums[kProductRows * kPanel] = {};
  Factors tile = factors;
  for (int64_t row = 0; row < out.rows; row += kProductRows) {
    const int64_t rows = std::min(kProductRows, out.rows - row);
    tile.rows = static_cast<const float*>(factors.rows) + row * factors.stride;
    multiply_words<float>(tile, nullptr, {sums, kPanel, rows, out.channels});
    finish_floats(sums, *finish, {out.data + row * out.stride, out.stride, rows, out.channels});
  }
}

template <typename Half>
HWY_INLINE FloatVec load_halves(const Half* from) {
  const FloatVec wide = hn::PromoteTo(Floats(), hn::LoadU(hn::Rebind<Half, Floats>(), from));
  constexpr bool kIsEmulated = HWY_TARGET == HWY_SSE2 || HWY_ARCH_WASM;
  if constexpr (!kIsEmulated || !hwy::IsSame<Half, hwy::float16_t>()) return wide;
  // Highway's emulation takes the exponent of infinity and NaN for an ordinary one.
  const FloatVec raised = hn::Or(wide, splat(kInfinity));
  return hn::IfThenElse(hn::Ge(hn::Abs(wide), splat(65536)), raised, wide);
}

template <typename Half, size_t kRows>
void multiply_half_tile(const Factors& factors, float* to) {
  constexpr int64_t kPrefetchDistance = 8192;
  constexpr int64_t kDepthPerLine = 64 / (2 * kPanel);
  FloatVec sums[kRows][2];
  XG_UNROLL for (size_t i = 0; i < 2 * kRows; ++i) sums[i / 2][i % 2] = splat(0);
  const auto* rows = static_cast<const float*>(factors.rows);
  const auto* panel = static_cast<const Half*>(factors.panel);
  for (int64_t k = 0, depth = factors.depth, stride = factors.stride; k < depth; ++k, panel += kPanel) {
    if (k % kDepthPerLine == 0) XG_PREFETCH(panel + kPrefetchDistance / 2, 2);
    const FloatVec weights[2] = {load_halves(panel), load_halves(panel + kLanes)};
    XG_UNROLL for (size_t i = 0; i < kRows; ++i) {
      const FloatVec factor = splat(rows[i * stride + k]);
      XG_UNROLL for (size_t j = 0; j < 2; ++j) sums[i][j] = hn::MulAdd(factor, weights[j], sums[i][j]);
    }
  }
  XG_UNROLL for (size_t i = 0; i < 2 * kRows; ++i) store(sums[i / 2][i % 2], to + i * kLanes);
}

template <typename Half>
void multiply_halves(const Factors& factors, const FloatFinish* finish, Block<float> out) {
  static constexpr void (*kTiles[kFewHalfRows])(const Factors&, float*) = {
      multiply_half_tile<Half, 1>, multiply_half_tile<Half, 2>, multiply_half_tile<Half, 3>};
  alignas(64) float sums[kFewHalfRows * kPanel];
  kTiles[out.rows - 1](factors, finish != nullptr ? sums : out.data);
  if (finish != nullptr) finish_floats(sums, *finish, out);
}

template <typename Half>
void widen_halves(const void* panel, int64_t depth, float* to) {
  for (int64_t i = 0; i < depth * kPanel; i += kLanes) store(load_halves(static_cast<const Half*>(panel) + i), to + i);
}

void multiply_pairs(const Factors& factors, Block<int32_t> out) { multiply_words(factors, nullptr, out); }

void requantize(const int32_t* sums, const IntegerFinish& how, const int32_t* bias, Int8Range range,
                const Block<int8_t>& block) {
  Block<int8_t> out = block;
  const Requantizer requantizer(range);
  const FloatVec scales[2] = {load(how.scales), load(how.scales + kLanes)};
  const IntVec biases[2] = {load_words(bias), load_words(bias + kLanes)};
  const int32_t* row_terms = how.row_terms;
  for (int64_t row = 0; row < out.rows; ++row, sums += kPanel, out.data += out.stride) {
    IntVec low = hn::Add(load_words(sums), biases[0]);
    IntVec high = hn::Add(load_words(sums + kLanes), biases[1]);
    if (row_terms != nullptr) {
      low = hn::Add(low, splat_word(row_terms + row));
      high = hn::Add(high, splat_word(row_terms + row));
    }
    requantizer.store(
        hn::OrderedDemote2To(Shorts(), requantizer.scale(low, scales[0]), requantizer.scale(high, scales[1])), out.data,
        out.channels);
  }
}

void dequantize(const int32_t* sums, const IntegerFinish& how, const RowQuantization* rows, const FloatFinish& finish,
                Block<float> out) {
  const FloatFinisher finisher(finish);
  for (int64_t row = 0; row < out.rows; ++row, sums += kPanel, out.data += out.stride) {
    const IntVec term = hn::Set(Ints(), how.row_terms != nullptr ? how.row_terms[row] : 0);
    XG_UNROLL for (int64_t j = 0; j < 2; ++j) {
      const FloatVec total = hn::ConvertTo(Floats(), hn::Add(load_words(sums + j * kLanes), term));
      finisher.store(hn::Mul(hn::Mul(total, splat(rows[row].scale)), load(how.scales + j * kLanes)), j, out.data,
                     out.channels);
    }
  }
}

// Keeps a product from being fused into the addition that follows, which would round differently from XNNPACK.
HWY_INLINE float rounded(float value) {
  volatile float stored = value;
  return stored;
}

RowQuantization quantize_row(const float* from, int64_t count, int8_t* to) {
  // The row is taken in blocks, and the last from a copy that is padded with zeros.
  constexpr int64_t kBlock = 64;
  const int64_t whole = count - count % kBlock;
  const int64_t length = whole < count ? whole + kBlock : whole;
  alignas(64) float last[kBlock];
  for (int64_t i = 0; i < length - whole; i += kLanes) {
    store(hn::LoadN(Floats(), from + std::min(whole + i, count), std::max<int64_t>(count - whole - i, 0)), last + i);
  }
  const auto block_at = [&](int64_t i) { return i < whole ? from + i : last; };
  FloatVec lowest[2] = {splat(0), splat(0)};
  FloatVec highest[2] = {splat(0), splat(0)};
  auto has_nan = hn::MaskFalse(Floats());
  for (int64_t start = 0; start < length; start += kBlock) {
    const float* block = block_at(start);
    XG_UNROLL for (int64_t i = 0; i < kBlock; i += kPanel) {
      const FloatVec values[2] = {load(block + i), load(block + i + kLanes)};
      has_nan = hn::Or(has_nan, hn::IsEitherNaN(values[0], values[1]));
      XG_UNROLL for (int64_t j = 0; j < 2; ++j) {
        lowest[j] = hn::Min(lowest[j], values[j]);
        highest[j] = hn::Max(highest[j], values[j]);
      }
    }
  }
  const float min = hn::ReduceMin(Floats(), hn::Min(lowest[0], lowest[1]));
  const float max = hn::ReduceMax(Floats(), hn::Max(highest[0], highest[1]));
  const float steps = 255 / (max - min);
  // A row with no finite range gives NaN, and one too small to tell from zeros gives exactly the bias.
  const bool is_finite = hn::AllFalse(Floats(), has_nan) && std::isfinite(max - min);
  if (!is_finite || !std::isfinite(steps)) {
    std::memset(to, 0, length);
    return {is_finite ? 0 : std::numeric_limits<float>::quiet_NaN(), 0};
  }
  const float low = rounded(min * steps);
  const float high = rounded(max * steps);
  const float ideal = (low - 128) + (high + 127) > 0 ? -128 - low : 127 - high;
  const RowQuantization row{1 / steps, static_cast<int32_t>(std::lrint(std::clamp(ideal, -128.0F, 127.0F)))};

  const FloatVec factor = splat(1 / row.scale);
  const ShortVec zero_point = hn::Set(Shorts(), static_cast<int16_t>(row.zero_point));
  const auto shorts = [&](const float* values) HWY_ATTR XG_INLINED_LAMBDA {
    return hn::SaturatedAdd(zero_point, hn::OrderedDemote2To(Shorts(), nearest(hn::Mul(load(values), factor)),
                                                             nearest(hn::Mul(load(values + kLanes), factor))));
  };
  for (int64_t start = 0; start < length; start += kBlock) {
    const float* block = block_at(start);
    XG_UNROLL for (int64_t i = 0; i < kBlock; i += kVectorBytes) {
      hn::StoreU(hn::OrderedDemote2To(SignedBytes(), shorts(block + i), shorts(block + i + kPanel)), SignedBytes(),
                 to + start + i);
    }
  }
  return row;
}

int32_t sum_bytes(const int8_t* bytes, int64_t count) {
  IntVec total = hn::Zero(Ints());
  for (int64_t i = 0; i < count; i += kVectorBytes) {
    ByteSums<> sums;
    sums.accumulate(true, hn::Set(Ints(), 0x01010101),
                    hn::BitCast(Ints(), hn::LoadN(SignedBytes(), bytes + i, count - i)));
    total = hn::Add(total, sums.total());
  }
  return hn::ReduceSum(Ints(), total);
}

void largest_of(const float* const* rows, int64_t count, int64_t length, float min, float max, float* to) {
  for (int64_t i = 0; i < length; i += kLanes) {
    FloatVec largest = splat(min);
    auto has_nan = hn::MaskFalse(Floats());
    for (int64_t row = 0; row < count; ++row) {
      const FloatVec value = load(rows[row] + i);
      largest = hn::Max(largest, value);
      has_nan = hn::Or(has_nan, hn::IsNaN(value));
    }
    store_up_to(hn::IfThenElse(has_nan, hn::NaN(Floats()), hn::Min(largest, splat(max))), to + i, length - i);
  }
}

const ProductLoops* loops() {
  static constexpr ProductLoops kLoops{
      .panel_width = kPanel,
      .panels_at_once = kPanelsAtOnce,
      .multiply_floats = multiply_floats,
      .float16 = {multiply_halves<hwy::float16_t>, widen_halves<hwy::float16_t>},
      .bfloat16 = {multiply_halves<hwy::bfloat16_t>, widen_halves<hwy::bfloat16_t>},
      .multiply_pairs = multiply_pairs,
      .finish_floats = finish_floats,
      .requantize = requantize,
      .dequantize = dequantize,
      .quantize_row = quantize_row,
      .sum_bytes = sum_bytes,
      .largest_of = largest_of,
  };
  return &kLoops;
}

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(loops);

const ProductLoops& product_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace xg::runtime
#endif
