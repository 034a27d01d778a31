#include "runtime/constant_store.h"

#include <algorithm>
#include <cstring>

#include "base/half.h"
#include "schema/program/container.h"

namespace xg::runtime {
namespace {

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
  const std::tuple key(bytes.data(), bytes.size(), stored_as);
  if (const auto found = places_.find(key); found != places_.end()) return kept_[found->second];
  if (narrow || file_.holds(bytes)) {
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
  places_.emplace(key, kept_.size());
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
