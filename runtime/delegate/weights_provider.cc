#include "runtime/delegate/weights_provider.h"

#include <cstdint>
#include <utility>

namespace xg::runtime {
namespace {

constexpr size_t kNotFound = SIZE_MAX;

WeightsProvider& self(void* context) { return *static_cast<WeightsProvider*>(context); }

// What XNNPACK calls an offset is ours to define.
size_t as_offset(Bytes packed) { return reinterpret_cast<uintptr_t>(packed.data()); }

}  // namespace

WeightsProvider::WeightsProvider(PagePool& destination) : WeightsProvider(std::vector<Bytes>()) {
  destination_ = &destination;
}

WeightsProvider::WeightsProvider(std::vector<Bytes> packed) : packed_(std::move(packed)) {
  using Key = xnn_weights_cache_look_up_key;
  callbacks_.context = this;
  callbacks_.look_up = [](void* context, const Key*) { return self(context).look_up(); };
  callbacks_.reserve_space = [](void* context, size_t size) { return self(context).reserve(size); };
  // Only a node that is alone in its runtime gets here.
  callbacks_.look_up_or_insert = [](void* context, const Key*, void*, size_t) {
    return as_offset(self(context).received());
  };
  callbacks_.is_finalized = [](void*) { return true; };
  callbacks_.offset_to_addr = [](void*, size_t offset) { return reinterpret_cast<void*>(offset); };
  callbacks_.delete_cache = [](void*) { return xnn_status_success; };
}

void WeightsProvider::finish() { discarded_ = {}; }

size_t WeightsProvider::look_up() { return served_ < packed_.size() ? as_offset(packed_[served_++]) : kNotFound; }

void* WeightsProvider::reserve(size_t size) {
  if (packs()) {
    std::byte* space = destination_->allocate(size);
    packed_.emplace_back(space, space == nullptr ? 0 : size);
    return space;
  }
  Result<Pages> space = Pages::allocate(size, PageSize::kSmall);
  if (!space.ok() || size != received().size()) return nullptr;
  discarded_ = std::move(*space);
  return discarded_.data();
}

}  // namespace xg::runtime
