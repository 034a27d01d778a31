#include "runtime/fast_paths/simd/int4_loops.h"

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/fast_paths/simd/int4_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "runtime/fast_paths/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

constexpr int64_t kWordsPerBlock = kInt4Block / 4;
// Sums of 16 products fit 16 bits: 16 * 15 * 128 with unsigned nibbles, and 16 * 8 * 255 with signed ones.
constexpr int64_t kPackedBlockBytes = kPanel * kInt4Block / 2;
constexpr int64_t kPrefetchDistance = 4096;

HWY_INLINE IntVec low_nibbles(IntVec words) { return hn::And(words, hn::Set(Ints(), 0x0F0F0F0F)); }
HWY_INLINE IntVec high_nibbles(IntVec words) { return low_nibbles(hn::ShiftRight<4>(words)); }

HWY_INLINE FloatVec group_scales(const std::byte* scales, int64_t vector) {
  const IntVec pairs = load_words(scales);
  return hn::BitCast(Floats(), vector == 0 ? hn::ShiftLeft<16>(pairs) : hn::And(pairs, hn::Set(Ints(), -0x10000)));
}

void arrange_row(int8_t* row, int64_t blocks, int32_t* corrections) {
  const hn::Full128<uint8_t> d;
  const auto order = hn::Dup128VecFromValues(d, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
  const auto sign = hn::Set(d, 0x80);
  auto* bytes = reinterpret_cast<uint8_t*>(row);
  for (int64_t block = 0; block < blocks; ++block, bytes += kInt4Block) {
    const auto first = hn::TableLookupBytes(hn::LoadU(d, bytes), order);
    const auto second = hn::TableLookupBytes(hn::LoadU(d, bytes + 16), order);
    hn::StoreU(corrections != nullptr ? first : hn::Xor(first, sign), d, bytes);
    hn::StoreU(corrections != nullptr ? second : hn::Xor(second, sign), d, bytes + 16);
    if (corrections == nullptr) continue;
    const auto sums = hn::Add(hn::SumsOf8(hn::Xor(first, sign)), hn::SumsOf8(hn::Xor(second, sign)));
    // Nibbles are 8 too large.
    corrections[block] = -8 * (static_cast<int32_t>(hn::ReduceSum(hn::Full128<uint64_t>(), sums)) - 128 * kInt4Block);
  }
}

template <bool kVex>
void multiply_row(const int8_t* row, const int32_t* corrections, const Int4Panel& panel, float* sums) {
  FloatVec totals[2] = {splat(0), splat(0)};
  const std::byte* bytes = panel.bytes;
  for (int64_t group = 0; group < panel.groups; ++group, bytes += kVectorBytes) {
    const std::byte* scales = bytes + panel.blocks_per_group * kPackedBlockBytes;
    for (int64_t block = 0; block < panel.blocks_per_group; ++block, bytes += kPackedBlockBytes, row += kInt4Block) {
      XG_UNROLL for (int64_t line = 0; line < kPackedBlockBytes + kVectorBytes; line += 64) {
        XG_PREFETCH(bytes + kPrefetchDistance + line, 3);
      }
      ByteSums<kVex> block_sums[2];
      XG_UNROLL for (int64_t k = 0; k < 4; ++k) {
        const IntVec even = splat_word(row + 8 * k);
        const IntVec odd = splat_word(row + 8 * k + 4);
        XG_UNROLL for (int64_t j = 0; j < 2; ++j) {
          const IntVec words = load_words(bytes + (2 * k + j) * kVectorBytes);
          block_sums[j].accumulate(k == 0, low_nibbles(words), even);
          block_sums[j].accumulate(false, high_nibbles(words), odd);
        }
      }
      const IntVec correction = splat_word(corrections++);
      XG_UNROLL for (int64_t j = 0; j < 2; ++j) {
        const FloatVec sum = hn::ConvertTo(Floats(), hn::Add(block_sums[j].total(), correction));
        totals[j] = hn::MulAdd(sum, group_scales(scales, j), totals[j]);
      }
    }
  }
  store(totals[0], sums);
  store(totals[1], sums + kLanes);
}

void widen(const Int4Panel& panel, const WideInt4Panel& wide) {
  const auto less_eight = [](IntVec nibbles) HWY_ATTR {
    return hn::BitCast(Ints(), hn::Sub(hn::BitCast(SignedBytes(), nibbles), hn::Set(SignedBytes(), 8)));
  };
  const auto [start, groups, blocks_per_group] = panel;
  const std::byte* bytes = start;
  int32_t* words = wide.words;
  float* scales = wide.scales;
  int32_t* offsets = wide.offsets;
  for (int64_t group = 0; group < groups; ++group, bytes += kVectorBytes) {
    const std::byte* packed_scales = bytes + blocks_per_group * kPackedBlockBytes;
    for (; bytes != packed_scales; bytes += kPackedBlockBytes, words += kWordsPerBlock * kPanel, scales += kPanel) {
      IntVec nibble_sums[2] = {hn::Zero(Ints()), hn::Zero(Ints())};  // Bytes of up to 120.
      XG_UNROLL for (int64_t i = 0; i < 8; ++i) {
        const IntVec packed = load_words(bytes + i * kVectorBytes);
        int32_t* to = words + i / 2 * 2 * kPanel + i % 2 * kLanes;
        store_words(less_eight(low_nibbles(packed)), to);
        store_words(less_eight(high_nibbles(packed)), to + kPanel);
        nibble_sums[i % 2] = hn::Add(nibble_sums[i % 2], hn::Add(low_nibbles(packed), high_nibbles(packed)));
      }
      XG_UNROLL for (int64_t j = 0; j < 2; ++j) {
        ByteSums<> sums;
        sums.accumulate(true, nibble_sums[j], hn::Set(Ints(), 0x01010101));
        store_words(hn::ShiftLeft<7>(hn::Sub(hn::Set(Ints(), 8 * kInt4Block), sums.total())), offsets + j * kLanes);
      }
      offsets += kPanel;
      store(group_scales(packed_scales, 0), scales);
      store(group_scales(packed_scales, 1), scales + kLanes);
    }
  }
}

template <bool kVex, size_t kRows>
HWY_NOINLINE void multiply_tile(const int8_t* first_row, int64_t stride, const WideInt4Panel& wide,
                                Prefetcher& shared_prefetcher, float* sums) {
  // With 16 registers the float sums live in memory, since the integer ones fill those.
  constexpr bool kHasRoom = kPanelsAtOnce == 2;
  FloatVec totals[kRows][2];
  XG_UNROLL for (size_t i = 0; i < 2 * kRows; ++i) store(totals[i / 2][i % 2] = splat(0), sums + i * kLanes);
  Prefetcher prefetcher = shared_prefetcher;
  TileRows rows(first_row, stride);
  const int32_t* words = wide.words;
  const float* scales = wide.scales;
  const int32_t* offsets = wide.offsets;
  for (int64_t left = wide.blocks; left > 0;
       --left, rows.advance(kWordsPerBlock), words += kWordsPerBlock * kPanel, scales += kPanel, offsets += kPanel) {
    prefetcher.step();
    ByteSums<kVex> block_sums[kRows][2];
    XG_UNROLL for (size_t i = 0; i < 2 * kRows; ++i) block_sums[i / 2][i % 2].start_from(
        load_words(offsets + i % 2 * kLanes));
    multiply_bytes<kWordsPerBlock, false>(rows, words, block_sums);
    XG_UNROLL for (size_t j = 0; j < 2; ++j) {
      const FloatVec scale = load(scales + j * kLanes);
      XG_UNROLL for (size_t i = 0; i < kRows; ++i) {
        const FloatVec block_sum = hn::ConvertTo(Floats(), block_sums[i][j].total());
        float* sum = sums + i * kPanel + j * kLanes;
        if constexpr (kHasRoom) {
          totals[i][j] = add_product(block_sum, scale, totals[i][j]);
        } else {
          store(hn::MulAdd(block_sum, scale, load(sum)), sum);
        }
      }
    }
  }
  XG_UNROLL for (size_t i = 0; i < 2 * kRows && kHasRoom; ++i) store(totals[i / 2][i % 2], sums + i * kLanes);
  shared_prefetcher = prefetcher;
}

template <bool kVex>
void multiply_rows(const int8_t* rows, int64_t stride, int64_t count, const WideInt4Panel& wide, Upcoming upcoming,
                   float* sums) {
  Prefetcher prefetcher(upcoming, count_tiles(count) * wide.blocks);
  for_each_tile(count, [&](auto height, int64_t row) HWY_ATTR {
    multiply_tile<kVex, height>(rows + row * stride, stride, wide, prefetcher, sums + row * kPanel);
  });
}

void finish(const float* sums, const RowQuantization* rows, const float* weight_sums, const float* scales,
            const FloatFinish& how, const Block<float>& block) {
  Block<float> out = block;
  const FloatFinisher finisher(how);
  for (int64_t row = 0; row < out.rows; ++row, sums += kPanel, out.data += out.stride) {
    const FloatVec zero_point = splat(static_cast<float>(rows[row].zero_point));
    XG_UNROLL for (int64_t j = 0; j < 2; ++j) {
      FloatVec y = hn::NegMulAdd(zero_point, load(weight_sums + j * kLanes), load(sums + j * kLanes));
      y = hn::Mul(y, splat(rows[row].scale));
      finisher.store(scales != nullptr ? hn::Mul(y, load(scales + j * kLanes)) : y, j, out.data, out.channels);
    }
  }
}

template <bool kVex>
constexpr Int4Loops kLoops{arrange_row, multiply_row<kVex>, widen, multiply_rows<kVex>, finish};

const Int4Loops* loops() { return has_vex_dot_products() ? &kLoops<kMayHaveVex> : &kLoops<false>; }

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(loops);

const Int4Loops& int4_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace xg::runtime
#endif
