#include "runtime/constant_store.h"

#include <algorithm>
#include <cstring>

#include "base/half.h"

namespace xg::runtime {
namespace {

constexpr size_t kSmall = size_t{64} << 10;

template <float (*kConvert)(uint16_t)>
void widen_with(const uint16_t* __restrict narrow, size_t count, float* __restrict wide) {
  constexpr size_t kBlock = 32;  // A fixed length, so that the compiler uses SIMD.
  for (; count >= kBlock; count -= kBlock, narrow += kBlock, wide += kBlock) {
    for (size_t i = 0; i < kBlock; ++i) wide[i] = kConvert(narrow[i]);
  }
  std::transform(narrow, narrow + count, wide, kConvert);
}

}  // namespace

void widen(Bytes narrow, DType dtype, std::byte* wide) {
  const auto convert = dtype == DType::kF16 ? widen_with<f16_to_float> : widen_with<bf16_to_float>;
  convert(reinterpret_cast<const uint16_t*>(narrow.data()), narrow.size() / 2, reinterpret_cast<float*>(wide));
}

Result<Bytes> ConstantStore::keep(Bytes bytes, DType stored_as) {
  const bool narrow = stored_as != DType::kF32;
  if (!narrow && bytes.size() > kSmall) return bytes;
  Bytes& kept = kept_[{bytes.data(), bytes.size(), stored_as}];
  if (kept.data() != nullptr) return kept;
  const size_t size = bytes.size() * (narrow ? 2 : 1);
  std::byte* copy = pool_.allocate(size);
  if (copy == nullptr) return out_of_memory(size);
  if (narrow) {
    widen(bytes, stored_as, copy);
  } else {
    std::copy(bytes.begin(), bytes.end(), copy);
  }
  kept = {copy, size};
  return kept;
}

}  // namespace xg::runtime
