#include "runtime/fast_paths/simd/int8_loops.h"

#include <bit>

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/fast_paths/simd/int8_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "runtime/fast_paths/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

using PanelBytes = hn::Rebind<int8_t, Shorts>;

HWY_INLINE ShortVec sum_pairs(hn::Vec<UnsignedBytes> bytes) {
  return hn::SatWidenMulPairwiseAdd(Shorts(), bytes, hn::Set(SignedBytes(), 1));
}

HWY_INLINE ShortVec sum_pairs(hn::Vec<SignedBytes> bytes) {
  return hn::SatWidenMulPairwiseAdd(Shorts(), hn::Set(UnsignedBytes(), 1), bytes);
}

void prepare_bytes(const ByteRows& described, int32_t* row_terms) {
  const ByteRows rows = described;
  const SignedBytes d;
  const int64_t padded = (rows.length + 63) / 64 * 64;
  for (int64_t row = 0; row < rows.count; ++row) {
    const int8_t* from = rows.source + row * rows.source_stride;
    const auto origin = hn::Set(d, static_cast<int8_t>(rows.origin(row)));
    IntVec total = hn::Zero(Ints());
    for (int64_t i = 0; i < padded; i += kVectorBytes) {
      auto bytes = hn::LoadU(d, from + i);
      if (i + kVectorBytes > rows.length)
        bytes = hn::IfThenElse(hn::FirstN(d, std::max<int64_t>(rows.length - i, 0)), bytes, origin);
      store_words(rows.is_signed ? hn::SaturatedSub(bytes, origin) : hn::Sub(bytes, origin),
                  rows.words + row * rows.stride + i / 4);
      if (rows.is_signed)
        total = hn::Add(total, hn::WidenMulPairwiseAdd(Ints(), sum_pairs(bytes), hn::Set(Shorts(), 1)));
    }
    if (rows.is_signed) {
      row_terms[row] = static_cast<int32_t>(-128 * (hn::ReduceSum(Ints(), total) - padded * rows.origin(row)));
    }
  }
}

// Every word of a chain gets the sums of the whole chain.
HWY_INLINE ShortVec sum_chains(ShortVec sums, int64_t chain) {
  if (chain >= 2) sums = hn::Add(sums, hn::BitCast(Shorts(), hn::Reverse2(Ints(), hn::BitCast(Ints(), sums))));
  if (chain >= 4) sums = hn::Add(sums, hn::BitCast(Shorts(), hn::Shuffle1032(hn::BitCast(Ints(), sums))));
  return sums;
}

// Bands of rows are searched side by side, so that successive residues seldom wait for the same sums.
int64_t find_excess(const ByteRows& described, int64_t chain, ChainId* found, int64_t limit) {
  constexpr int64_t kBand = 16;
  const ByteRows rows = described;
  const uint64_t chain_starts = chain == 1 ? 0xFFFF : chain == 2 ? 0x5555 : 0x1111;
  // The larger of the positive and the negative sum is half of sum(abs(x)) + abs(sum(x)).
  const ShortVec budget = hn::Set(Shorts(), rows.is_signed ? 2 * kSignedBudget : kUnsignedBudget);
  int64_t count = 0;
  for (int64_t band = 0; band < rows.count; band += kBand) {
    for (int64_t word = 0; word * 4 < rows.length; word += kLanes) {
      for (int64_t row = band; row < std::min(rows.count, band + kBand); ++row) {
        const auto bytes = hn::BitCast(SignedBytes(), load_words(rows.words + row * rows.stride + word));
        ShortVec size =
            sum_chains(sum_pairs(hn::BitCast(UnsignedBytes(), rows.is_signed ? hn::Abs(bytes) : bytes)), chain);
        if (rows.is_signed) size = hn::Add(size, hn::Abs(sum_chains(sum_pairs(bytes), chain)));
        const IntVec over = hn::BitCast(Ints(), hn::VecFromMask(Shorts(), hn::Gt(size, budget)));
        uint64_t bits = 0;
        hn::StoreMaskBits(Ints(), hn::Ne(over, hn::Zero(Ints())), reinterpret_cast<uint8_t*>(&bits));
        for (bits &= chain_starts; bits != 0; bits &= bits - 1) {
          found[count++] = {static_cast<int32_t>(row), static_cast<int32_t>(word + std::countr_zero(bits))};
        }
        if (count >= limit) return count;
      }
    }
  }
  return count;
}

// The 32-bit sums live in memory, since the 16-bit ones fill the registers.
template <int64_t kChain, bool kSignedRows, size_t kRows>
HWY_NOINLINE void multiply_tile(const Factors& factors, int64_t row, Prefetcher& shared_prefetcher, int32_t* sums) {
  XG_UNROLL for (size_t i = 0; i < 2 * kRows; ++i) store_words(hn::Zero(Ints()), sums + i * kLanes);
  Prefetcher prefetcher = shared_prefetcher;
  TileRows rows(static_cast<const int32_t*>(factors.rows) + row * factors.stride, factors.stride * 4);
  const auto* panel = static_cast<const int32_t*>(factors.panel);
  for (const int32_t* end = panel + factors.depth * kPanel; panel != end;
       rows.advance(kChain), panel += kChain * kPanel) {
    prefetcher.step();
    ByteSums<> chain_sums[kRows][2];
    multiply_bytes<kChain, kSignedRows>(rows, panel, chain_sums);
    XG_UNROLL for (size_t i = 0; i < 2 * kRows; ++i) {
      store_words(hn::Add(chain_sums[i / 2][i % 2].total(), load_words(sums + i * kLanes)), sums + i * kLanes);
    }
  }
  shared_prefetcher = prefetcher;
}

template <int64_t kChain, bool kSignedRows>
void multiply_tiles(const Factors& factors, int64_t rows, int32_t* sums) {
  Prefetcher prefetcher(factors.upcoming, count_tiles(rows) * factors.depth / kChain);
  for_each_tile(rows, [&](auto height, int64_t row) HWY_ATTR {
    multiply_tile<kChain, kSignedRows, height>(factors, row, prefetcher, sums + row * kPanel);
  });
}

template <bool kSignedRows>
void multiply_chains_of(const Factors& factors, int64_t chain, int64_t rows, int32_t* sums) {
  if (chain == 4) {
    multiply_tiles<4, kSignedRows>(factors, rows, sums);
  } else if (chain == 2) {
    multiply_tiles<2, kSignedRows>(factors, rows, sums);
  } else {
    multiply_tiles<1, kSignedRows>(factors, rows, sums);
  }
}

void multiply_chains(const Factors& factors, int64_t chain, bool signed_rows, int64_t rows, int32_t* sums) {
  (signed_rows ? multiply_chains_of<true> : multiply_chains_of<false>)(factors, chain, rows, sums);
}

template <bool kSignedRows>
void add_residues_of(const Residue* residue, int64_t count, const int32_t* panel, int32_t* sums) {
  for (; count > 0; --count, ++residue) {
    int32_t* row = sums + residue->sums;
    ByteSums<> products[1][2];
    multiply_bytes<1, kSignedRows>(TileRows(&residue->word, 0), panel + residue->weights, products);
    XG_UNROLL for (int64_t j = 0; j < 2; ++j)
        store_words(hn::Add(products[0][j].total(), load_words(row + j * kLanes)), row + j * kLanes);
  }
}

void add_residues(const Residue* residues, int64_t count, bool signed_rows, const int32_t* panel, int32_t* sums) {
  (signed_rows ? add_residues_of<true> : add_residues_of<false>)(residues, count, panel, sums);
}

// Columns 0 and 2 of a word make one pair, and 1 and 3 the next, because weights come apart that way without shuffling.
void prepare_pairs(const ByteRows& described) {
  const ByteRows rows = described;
  const auto order = hn::Dup128VecFromValues(PanelBytes(), 0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15);
  for (int64_t row = 0; row < rows.count; ++row) {
    const int8_t* from = rows.source + row * rows.source_stride;
    const ShortVec origin = hn::Set(Shorts(), static_cast<int16_t>(rows.origin(row)));
    // What lies past the row's end meets weights of 0.
    for (int64_t i = 0; i < rows.length; i += kPanel) {
      const ShortVec values = hn::PromoteTo(Shorts(), hn::TableLookupBytes(hn::LoadU(PanelBytes(), from + i), order));
      store_words(hn::Sub(values, origin), rows.words + row * rows.stride + i / 2);
    }
  }
}

void widen_panel(const int32_t* panel, int64_t words, bool is_unsigned, int32_t* to) {
  const IntVec flip = hn::BitCast(Ints(), hn::Set(UnsignedBytes(), is_unsigned ? 0x80 : 0));
  for (; words > 0; --words, panel += kPanel, to += 2 * kPanel) {
    XG_UNROLL for (int64_t j = 0; j < kPanel; j += kLanes) {
      const IntVec weights = hn::Xor(load_words(panel + j), flip);
      store_words(even_bytes(weights), to + j);
      store_words(odd_bytes(weights), to + kPanel + j);
    }
  }
}

// kPairs is 0 for any number of taps. A 3x3 window keeps its addresses in registers.
template <int64_t kPairs>
void convolve_depthwise_of(const DepthwiseRun& described) {
  const DepthwiseRun run = described;
  const Requantizer requantizer(run.range);
  const int64_t pairs = kPairs != 0 ? kPairs : (run.tap_count + 1) / 2;
  const int8_t* held[2 * kPairs + 1];
  XG_UNROLL for (int64_t i = 0; i < 2 * kPairs; ++i) held[i] = run.taps[i];
  const auto tap = [&](int64_t index, int64_t offset) HWY_ATTR {
    return hn::PromoteTo(Shorts(), hn::LoadU(PanelBytes(), (kPairs != 0 ? held[index] : run.taps[index]) + offset));
  };
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
    const auto* panel = reinterpret_cast<const int32_t*>(run.panels);
    for (int64_t channel = 0; channel < run.channels; channel += kPanel, panel += (2 + pairs) * kPanel) {
      IntVec low = load_words(panel);
      IntVec high = load_words(panel + kLanes);
      const int64_t offset = pixel * run.step + channel;
      _Pragma("GCC unroll 5") for (int64_t pair = 0; pair < pairs; ++pair) {
        const ShortVec a = tap(2 * pair, offset);
        const ShortVec b = pair == kPairs - 1 ? a : tap(2 * pair + 1, offset);
        const int32_t* weights = panel + (2 + pair) * kPanel;
        low = multiply_add_pairs(hn::BitCast(Ints(), hn::InterleaveLower(Shorts(), a, b)), load_words(weights), low);
        high = multiply_add_pairs(hn::BitCast(Ints(), hn::InterleaveUpper(Shorts(), a, b)),
                                  load_words(weights + kLanes), high);
      }
      const auto* scales = reinterpret_cast<const float*>(panel + kPanel);
      // Demoting within blocks of 128 bits undoes the interleaving.
      requantizer.store(hn::ReorderDemote2To(Shorts(), requantizer.scale(low, load(scales)),
                                             requantizer.scale(high, load(scales + kLanes))),
                        run.out + pixel * run.channels + channel, run.channels - channel);
    }
  }
}

void convolve_depthwise(const DepthwiseRun& run) {
  (run.tap_count == 9 ? convolve_depthwise_of<5> : convolve_depthwise_of<0>)(run);
}

const Int8Loops* loops() {
  static constexpr Int8Loops kLoops{
      .prepare_bytes = prepare_bytes,
      .find_excess = find_excess,
      .multiply_chains = multiply_chains,
      .add_residues = add_residues,
      .prepare_pairs = prepare_pairs,
      .widen_panel = widen_panel,
      .convolve_depthwise = convolve_depthwise,
  };
  return &kLoops;
}

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(loops);

const Int8Loops& int8_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace xg::runtime
#endif
