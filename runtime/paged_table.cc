#include "runtime/paged_table.h"

#include <algorithm>

#include "schema/program/container.h"

namespace xg::runtime {
namespace {

constexpr size_t kTablePage = 4096;

Bytes part_of(Bytes bytes, size_t start, size_t most) {
  return bytes.subspan(start, std::min(most, bytes.size() - start));
}

}  // namespace

Result<std::unique_ptr<PagedTable>> PagedTable::create(const MappedFile& file, Bytes source) {
  auto table = std::make_unique<PagedTable>(file, source);
  XG_ASSIGN(table->memory_, Pages::allocate(source.size(), PageSize::kSmall));
  std::vector<std::byte> run(32 * kTablePage);
  for (size_t start = 0; start < source.size(); start += run.size()) {
    const Bytes part = part_of(source, start, run.size());
    XG_TRY(file.copy(part, run.data()));
    for (size_t at = 0; at < part.size(); at += kTablePage) {
      table->checksums_.push_back(schema::checksum(part_of({run.data(), part.size()}, at, kTablePage)));
    }
  }
  table->is_present_ = std::vector<std::atomic<bool>>(table->checksums_.size());
  return table;
}

Status PagedTable::fetch(const std::byte* start, size_t size) const {
  const auto first = static_cast<size_t>(start - memory_.data());
  for (size_t page = first / kTablePage; page * kTablePage < first + size; ++page) {
    if (is_present_[page].load(std::memory_order_acquire)) continue;
    const std::lock_guard lock(fetching_);
    if (is_present_[page].load(std::memory_order_relaxed)) continue;
    const Bytes part = part_of(source_, page * kTablePage, kTablePage);
    std::byte* to = memory_.data() + page * kTablePage;
    if (!file_.copy(part, to).ok() || schema::checksum({to, part.size()}) != checksums_[page]) {
      return failure(Code::kIo, "the model's file has been written to, or cannot be read: open the model again");
    }
    is_present_[page].store(true, std::memory_order_release);
  }
  return {};
}

}  // namespace xg::runtime
