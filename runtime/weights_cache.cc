#include "runtime/weights_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <ctime>

#include "base/atomic_file.h"
#include "base/checked.h"
#include "schema/container.h"

namespace xg::runtime {
namespace {

using schema::checksum;
using schema::kDataAlignment;

// The file: this header, a record for each entry, the entries aligned, and spare bytes.
struct Header {
  uint64_t key = 0;
  uint64_t entries = 0;
  // We set the file's modification time to this, which is in the past. While it has that time nobody has written to it
  // since, and the entries' checksums, which take longer to test than the whole load, can be skipped.
  int64_t sealed_at = 0;
  uint64_t records_checksum = 0;
};

struct Record {
  uint64_t size = 0;
  uint64_t checksum = 0;
};

uint64_t checksum_of_text(std::string_view text) { return checksum(std::as_bytes(std::span(text))); }

void make_folders(const std::string& folder) {
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    mkdir(folder.substr(0, end).c_str(), 0777);
  }
}

Status append_aligned(AtomicFile& file, Bytes bytes) {
  constexpr std::array<std::byte, kDataAlignment> kZeros{};
  XG_TRY(file.append(bytes));
  return file.append(std::span(kZeros).first(-file.size() % kDataAlignment));
}

std::optional<std::vector<Bytes>> find_entries(Bytes file, uint64_t key, int64_t modified_at) {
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
    if (!fits(offset, record.size, file.size() - schema::kSpareBytes)) return std::nullopt;
    const Bytes entry = entries.emplace_back(file.subspan(offset, static_cast<size_t>(record.size)));
    if (modified_at != header.sealed_at && checksum(entry) != record.checksum) return std::nullopt;
    end = offset + entry.size();
  }
  return entries;
}

}  // namespace

WeightsCache::WeightsCache(std::string folder, std::string_view model, std::string_view machine)
    : folder_(std::move(folder)),
      path_(cat(folder_, "/", checksum_of_text(model), ".packed")),
      key_(checksum_of_text(cat(model, " ", machine))) {}

std::optional<WeightsCache::Contents> WeightsCache::read() const {
  const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  struct stat about{};
  Result<MappedFile> file = MappedFile::open(descriptor, 0, fstat(descriptor, &about) == 0 ? about.st_size : 0);
  close(descriptor);
  if (!file.ok()) return std::nullopt;
  std::optional<std::vector<Bytes>> entries = find_entries(file->bytes(), key_, about.st_mtime);
  if (!entries) return std::nullopt;
  return Contents{std::move(*file), std::move(*entries)};
}

Status WeightsCache::write(std::span<const Bytes> entries) const {
  make_folders(folder_);
  XG_ASSIGN(AtomicFile file, AtomicFile::create(path_));
  std::vector<Record> records;
  for (const Bytes entry : entries) records.push_back({entry.size(), checksum(entry)});
  const Bytes table = std::as_bytes(std::span(records));
  // An even second, which every file system can store.
  const Header header{key_, entries.size(), (std::time(nullptr) - 60) / 2 * 2, checksum(table)};
  XG_TRY(append_aligned(file, std::as_bytes(std::span(&header, 1))));
  XG_TRY(append_aligned(file, table));
  for (const Bytes entry : entries) XG_TRY(append_aligned(file, entry));
  XG_TRY(file.append(std::array<std::byte, schema::kSpareBytes>{}));
  XG_TRY(file.commit());
  const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, {static_cast<time_t>(header.sealed_at), 0}}};
  utimensat(AT_FDCWD, path_.c_str(), times.data(), 0);
  return {};
}

}  // namespace xg::runtime
