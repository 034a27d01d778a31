#include "tools/bench/limits.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/os/pages.h"
#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/bench/simd/limits.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "runtime/fast_paths/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

// Each of these returns the amount of work that it has done.

constexpr int64_t kChains = 12;  // Enough to hide an instruction's latency, and few enough for the registers.
constexpr int64_t kRounds = 1 << 16;

void consume(IntVec value) { [[maybe_unused]] volatile int32_t kept = hn::ReduceSum(Ints(), value); }

double multiply_floats(float factor) {
  FloatVec sums[kChains];
  XG_UNROLL for (int64_t i = 0; i < kChains; ++i) sums[i] = splat(static_cast<float>(i));
  for (int64_t round = 0; round < kRounds; ++round) {
    XG_UNROLL for (FloatVec& sum : sums) sum = hn::MulAdd(sum, splat(factor), splat(factor));
  }
  XG_UNROLL for (const FloatVec sum : sums) consume(hn::BitCast(Ints(), sum));
  return 2.0 * kRounds * kChains * kLanes;
}

template <bool kVex>
double multiply_quads(int32_t factor) {
  IntVec sums[kChains];
  XG_UNROLL for (int64_t i = 0; i < kChains; ++i) sums[i] = hn::Set(Ints(), static_cast<int32_t>(i));
  const IntVec weights = hn::Set(Ints(), factor);
  for (int64_t round = 0; round < kRounds; ++round) {
    XG_UNROLL for (IntVec& sum : sums) {
#if HWY_TARGET == HWY_AVX2
      const ShortVec products =
          hn::SatWidenMulPairwiseAdd(Shorts(), hn::BitCast(UnsignedBytes(), sum), hn::BitCast(SignedBytes(), weights));
      sum = kVex ? multiply_add_quads<kVex>(weights, weights, sum)
                 : hn::BitCast(Ints(), hn::Add(products, hn::BitCast(Shorts(), sum)));
#elif HWY_ARCH_X86
      sum = multiply_add_quads(weights, weights, sum);
#else
      sum =
          hn::SumOfMulQuadAccumulate(Ints(), hn::BitCast(SignedBytes(), sum), hn::BitCast(SignedBytes(), weights), sum);
#endif
    }
  }
  XG_UNROLL for (const IntVec sum : sums) consume(sum);
  return 2.0 * kRounds * kChains * kVectorBytes;
}

double multiply_byte_quads(int32_t factor) {
  return has_vex_dot_products() ? multiply_quads<kMayHaveVex>(factor) : multiply_quads<false>(factor);
}

// In several streams, which memory serves faster than one.
double read_bytes(const std::byte* bytes, size_t count) {
  constexpr size_t kStreams = 4;
  const size_t length = count / kStreams / kVectorBytes * kVectorBytes;
  IntVec sums[kStreams];
  XG_UNROLL for (IntVec& sum : sums) sum = hn::Zero(Ints());
  size_t done = 0;
  for (; done < size_t{4} << 20; done += kStreams * length) {
    for (size_t i = 0; i < length; i += kVectorBytes) {
      XG_UNROLL for (size_t j = 0; j < kStreams; ++j) sums[j] = hn::Add(sums[j], load_words(bytes + j * length + i));
    }
  }
  XG_UNROLL for (const IntVec sum : sums) consume(sum);
  return static_cast<double>(done);
}

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(multiply_floats);
HWY_EXPORT(multiply_byte_quads);
HWY_EXPORT(read_bytes);

namespace {

// The sum of the threads' best rates, with all of them at work.
double best_rate(size_t threads, const auto& work) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + std::chrono::milliseconds(40);
  std::vector<double> rates(threads);
  std::vector<std::thread> team;
  for (size_t thread = 0; thread < threads; ++thread) {
    team.emplace_back([&, thread] {
      for (int round = 0; round < 3 || Clock::now() < end; ++round) {
        const Clock::time_point start = Clock::now();
        const double amount = work(thread);
        rates[thread] = std::max(rates[thread], amount / std::chrono::duration<double>(Clock::now() - start).count());
      }
    });
  }
  double total = 0;
  for (size_t thread = 0; thread < threads; ++thread) {
    team[thread].join();
    total += rates[thread];
  }
  return total;
}

double float_rate(size_t threads) {
  return best_rate(threads, [](size_t) { return HWY_DYNAMIC_DISPATCH(multiply_floats)(0.5F); });
}

double byte_rate(size_t threads) {
  return best_rate(threads, [](size_t) { return HWY_DYNAMIC_DISPATCH(multiply_byte_quads)(0x01020304); });
}

double reading_rate(size_t threads, size_t share) {
  const Pages pages = or_throw(Pages::allocate(threads * share, PageSize::kHuge));
  std::memset(pages.data(), 1, threads * share);
  return best_rate(
      threads, [&](size_t thread) { return HWY_DYNAMIC_DISPATCH(read_bytes)(pages.data() + thread * share, share); });
}

}  // namespace
}  // namespace xg::runtime

namespace xg::tools {

MachineLimits::MachineLimits(size_t threads)
    : threads_(threads),
      float_operations_(runtime::float_rate(threads)),
      byte_operations_(runtime::byte_rate(threads)) {}

double MachineLimits::bytes(double footprint) {
  constexpr double kLeast = 1 << 16;
  constexpr double kMost = 1 << 28;
  const size_t size = std::bit_floor(static_cast<size_t>(std::clamp(footprint, kLeast, kMost)));
  if (!bytes_.contains(size))
    bytes_[size] = runtime::reading_rate(threads_, std::max<size_t>(size / threads_ / 4096, 1) * 4096);
  return bytes_[size];
}

}  // namespace xg::tools
#endif
