#include "formats/crc32.h"

#include <zlib.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace xg::importers {
namespace {

uint32_t continued(uint32_t crc, const void* data, size_t size) {
  return size == 0 ? crc : static_cast<uint32_t>(crc32_z(crc, static_cast<const Bytef*>(data), size));
}

#ifdef __x86_64__
constexpr size_t kLanes = 4;
constexpr size_t kBlock = kLanes * sizeof(__m128i);

// A block may be dropped if its product with x^512 is added to the next, for that keeps the remainder. zlib then has
// only one block to do.
[[gnu::target("pclmul")]] uint32_t crc_of_blocks(const std::byte* data, size_t count) {
  const auto* words = reinterpret_cast<const __m128i*>(data);
  const __m128i powers = _mm_set_epi64x(0x1C6E41596, 0x154442BD4);  // x^(512 -+ 32) modulo the polynomial, reflected.
  __m128i lanes[kLanes];                                            // NOLINT(modernize-avoid-c-arrays)
  for (__m128i& lane : lanes) lane = _mm_loadu_si128(words++);
  lanes[0] = _mm_xor_si128(lanes[0], _mm_cvtsi32_si128(-1));  // The CRC's initial value.
  while (--count > 0) {
#pragma GCC unroll 4
    for (__m128i& lane : lanes) {
      const __m128i moved =
          _mm_xor_si128(_mm_clmulepi64_si128(lane, powers, 0), _mm_clmulepi64_si128(lane, powers, 0x11));
      lane = _mm_xor_si128(moved, _mm_loadu_si128(words++));
    }
  }
  return continued(UINT32_MAX, lanes, kBlock);
}
#endif

}  // namespace

uint32_t zip_crc32(Bytes bytes) {
  uint32_t crc = 0;
#ifdef __x86_64__
  if (bytes.size() >= kBlock && __builtin_cpu_supports("pclmul")) {
    crc = crc_of_blocks(bytes.data(), bytes.size() / kBlock);
    bytes = bytes.last(bytes.size() % kBlock);
  }
#endif
  return continued(crc, bytes.data(), bytes.size());
}

}  // namespace xg::importers
