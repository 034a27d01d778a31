#include "runtime/weights/weights_cache.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/checked.h"
#include "base/os/atomic_file.h"
#include "base/os/folders.h"
#include "schema/program/container.h"

namespace xg::runtime {
namespace {

using schema::checksum;
using schema::kDataAlignment;

// The file: this header, a record for each entry, the entries aligned, and spare bytes.
struct Header {
  uint64_t key = 0;
  uint64_t entries = 0;
  uint64_t records_checksum = 0;
};

struct Record {
  uint64_t size = 0;
  uint64_t checksum = 0;
};

uint64_t checksum_of_text(std::string_view text) { return checksum(std::as_bytes(std::span(text))); }

constexpr std::string_view kSuffix = ".packed";

bool is_cache_file(std::string_view name) {
  return name.ends_with(kSuffix) && name.find_first_not_of("0123456789") == name.size() - kSuffix.size();
}

Status append_aligned(AtomicFile& file, Bytes bytes) {
  constexpr std::array<std::byte, kDataAlignment> kZeros{};
  XG_TRY(file.append(bytes));
  return file.append(std::span(kZeros).first(-file.size() % kDataAlignment));
}

std::optional<std::vector<Bytes>> find_entries(Bytes file, uint64_t key) {
  Header header;
  if (file.size() < kDataAlignment) return std::nullopt;
  std::memcpy(&header, file.data(), sizeof header);
  if (header.key != key || header.entries > (file.size() - kDataAlignment) / sizeof(Record)) return std::nullopt;
  const std::span records(reinterpret_cast<const Record*>(file.data() + kDataAlignment),
                          static_cast<size_t>(header.entries));
  if (checksum(std::as_bytes(records)) != header.records_checksum) return std::nullopt;
  std::vector<Bytes> entries;
  size_t end = kDataAlignment + records.size_bytes();
  for (const Record& record : records) {
    const size_t offset = round_up(end, kDataAlignment);
    if (!fits(offset, record.size, file.size() - kSpareBytes)) return std::nullopt;
    const Bytes entry = entries.emplace_back(file.subspan(offset, static_cast<size_t>(record.size)));
    if (checksum(entry) != record.checksum) return std::nullopt;
    end = offset + entry.size();
  }
  return entries;
}

}  // namespace

WeightsCache::WeightsCache(std::string folder, std::string_view model, std::string_view version)
    : folder_(std::move(folder)),
      name_(cat(checksum_of_text(model), kSuffix)),
      key_(checksum_of_text(cat(model, " ", version))) {}

std::optional<WeightsCache::Contents> WeightsCache::read() const {
  const std::string path = cat(folder_, "/", name_);
  Result<MappedFile> file = MappedFile::open(path);
  if (!file.ok()) return std::nullopt;
  std::optional<std::vector<Bytes>> entries = find_entries(file->bytes(), key_);
  if (!entries) return std::nullopt;
  mark_used(path);
  return Contents{std::move(*file), std::move(*entries)};
}

Status WeightsCache::write(std::span<const Bytes> entries) const {
  std::vector<Record> records;
  uint64_t bytes = 0;
  for (const Bytes entry : entries) bytes += records.emplace_back(Record{entry.size(), checksum(entry)}).size;
  make_folders(folder_);
  make_room(bytes);
  const std::string path = cat(folder_, "/", name_);
  XG_ASSIGN(AtomicFile file, AtomicFile::create(path));
  const Bytes table = std::as_bytes(std::span(records));
  const Header header{key_, entries.size(), checksum(table)};
  XG_TRY(append_aligned(file, std::as_bytes(std::span(&header, 1))));
  XG_TRY(append_aligned(file, table));
  for (const Bytes entry : entries) XG_TRY(append_aligned(file, entry));
  XG_TRY(file.append(std::array<std::byte, kSpareBytes>{}));
  XG_TRY(file.commit());
  mark_used(path);
  return {};
}

// A process that has a removed file mapped is not disturbed. Files that are not ours are left alone.
void WeightsCache::make_room(uint64_t bytes) const {
  constexpr double kAbandonedSeconds = 24 * 3600;
  std::vector<FileEntry> files = list_files(folder_);
  std::sort(files.begin(), files.end(),
            [](const FileEntry& a, const FileEntry& b) { return a.idle_seconds < b.idle_seconds; });
  size_t count = 1;
  for (const FileEntry& file : files) {
    const bool counts = is_cache_file(file.name) && file.name != name_;
    count += counts ? 1 : 0;
    bytes += counts ? file.bytes : 0;
    const bool is_abandoned = AtomicFile::is_scratch(file.name) && file.idle_seconds > kAbandonedSeconds;
    if (is_abandoned || (counts && (count > kMostFiles || bytes > kMostBytes)))
      remove_file(cat(folder_, "/", file.name));
  }
}

}  // namespace xg::runtime
