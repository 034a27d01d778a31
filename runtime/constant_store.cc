#include "runtime/constant_store.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/half.h"
#include "schema/program/container.h"

namespace xg::runtime {
namespace {

template <float (*kConvert)(uint16_t)>
void widen_with(Bytes narrow, float* wide) {
  std::array<uint16_t, 32> block{};  // A fixed length, so that the compiler uses SIMD.
  for (; narrow.size() >= sizeof block; narrow = narrow.subspan(sizeof block)) {
    std::memcpy(block.data(), narrow.data(), sizeof block);
    wide = std::transform(block.begin(), block.end(), wide, kConvert);
  }
  std::copy(narrow.begin(), narrow.end(), reinterpret_cast<std::byte*>(block.data()));
  std::transform(block.begin(), block.begin() + narrow.size() / 2, wide, kConvert);
}

void widen(Bytes narrow, DType dtype, std::byte* wide) {
  (dtype == DType::kF16 ? widen_with<f16_to_float> : widen_with<bf16_to_float>)(narrow, reinterpret_cast<float*>(wide));
}

bool is_aligned(Bytes bytes, size_t alignment) { return reinterpret_cast<uintptr_t>(bytes.data()) % alignment == 0; }

}  // namespace

Result<Bytes> make_readable(Bytes bytes, DType stored_as, Pages& copy) {
  const bool narrow = stored_as != DType::kF32;
  if (!narrow && is_aligned(bytes, sizeof(float))) return bytes;
  const size_t size = bytes.size() * (narrow ? 2 : 1);
  XG_ASSIGN(copy, Pages::allocate(size, PageSize::kHuge));
  if (narrow) {
    widen(bytes, stored_as, copy.data());
  } else {
    std::copy(bytes.begin(), bytes.end(), copy.data());
  }
  return Bytes(copy.data(), size);
}

Result<Bytes> ConstantStore::keep(Bytes bytes, size_t alignment, DType stored_as) {
  const bool narrow = stored_as != DType::kF32;
  const std::tuple key(bytes.data(), bytes.size(), stored_as);
  const auto found = places_.find(key);
  if (found != places_.end() && is_aligned(kept_[found->second], alignment)) return kept_[found->second];
  if (narrow || file_.holds(bytes) || !is_aligned(bytes, alignment)) {
    const size_t size = bytes.size() * (narrow ? 2 : 1);
    std::byte* copy = pool_.allocate(size);
    if (copy == nullptr) return out_of_memory(size);
    if (narrow) {
      widen(bytes, stored_as, copy);
      file_.release(bytes);
    } else {
      XG_TRY(file_.copy(bytes, copy));
    }
    bytes = {copy, size};
  }
  places_[key] = kept_.size();
  return kept_.emplace_back(bytes);
}

Result<const PagedTable*> ConstantStore::page(Bytes bytes) {
  constexpr size_t kSmallestPaged = 2 << 20;
  if (bytes.size() < kSmallestPaged || !file_.holds(bytes)) return static_cast<const PagedTable*>(nullptr);
  std::unique_ptr<PagedTable>& table = tables_[{bytes.data(), bytes.size()}];
  if (table == nullptr) {
    XG_ASSIGN(table, PagedTable::create(file_, bytes));
    kept_.push_back(table->checksums());
  }
  return static_cast<const PagedTable*>(table.get());
}

uint64_t ConstantStore::checksum() const {
  std::vector<uint64_t> parts;
  for (const Bytes bytes : kept_) parts.push_back(schema::checksum(bytes));
  return schema::checksum(std::as_bytes(std::span(parts)));
}

}  // namespace xg::runtime
