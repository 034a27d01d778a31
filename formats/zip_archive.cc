#include "formats/zip_archive.h"

#include <zlib.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"
#include "formats/byte_cursor.h"

namespace xg::formats {
namespace {

constexpr uint32_t kLocalHeader = 0x04034B50;
constexpr uint32_t kCentralHeader = 0x02014B50;
constexpr uint32_t kEnd = 0x06054B50;
constexpr uint32_t kEnd64 = 0x06064B50;
constexpr uint32_t kEnd64Locator = 0x07064B50;
constexpr uint64_t kEndSize = 22;
constexpr uint64_t kLocatorSize = 20;
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;
constexpr uint64_t kBestDeflateRatio = 1032;

ByteCursor cursor_at(Bytes bytes, uint64_t offset) {
  ByteCursor cursor(bytes, "the zip file is truncated or damaged: a record lies outside it");
  cursor.take(offset);
  return cursor;
}

struct Directory {
  uint64_t entries;
  uint64_t offset;
};

// The end record is followed only by a comment of at most 64 KiB.
uint64_t find_end_record(Bytes file) {
  for (uint64_t back = kEndSize; back <= std::min<uint64_t>(file.size(), kEndSize + UINT16_MAX); ++back) {
    ByteCursor record = cursor_at(file, file.size() - back);
    if (record.number(4) != kEnd) continue;
    record.take(16);
    if (record.number(2) == back - kEndSize) return file.size() - back;
  }
  fail(Code::kInvalidModel, "the zip file is truncated: the directory at its end is missing");
}

Directory find_directory(Bytes file) {
  const uint64_t end = find_end_record(file);
  int count_width = 2;
  int offset_width = 4;
  ByteCursor record = cursor_at(file, end + 10);
  if (end >= kLocatorSize && cursor_at(file, end - kLocatorSize).number(4) == kEnd64Locator) {
    record = cursor_at(file, cursor_at(file, end - kLocatorSize + 8).number(8));
    XG_REQUIRE(record.number(4) == kEnd64, "the zip file is damaged: its zip64 record is missing");
    record.take(28);
    count_width = offset_width = 8;
  }
  const uint64_t entries = record.number(count_width);
  record.take(offset_width);
  return {entries, record.number(offset_width)};
}

// Fields too large for 32 bits are saturated, and follow in this order in the zip64 extra field.
void widen(Bytes extra, std::initializer_list<uint64_t*> fields) {
  for (ByteCursor blocks = cursor_at(extra, 0); blocks.rest().size() >= 4;) {
    const uint64_t id = blocks.number(2);
    ByteCursor block = cursor_at(blocks.take(blocks.number(2)), 0);
    if (id != 1) continue;
    for (uint64_t* field : fields) {
      if (*field == UINT32_MAX) *field = block.number(8);
    }
  }
}

std::optional<SharedBytes> inflated(Bytes packed, uint64_t size) {
  // Left uninitialised, so that a false size costs no memory.
  const std::shared_ptr<std::byte[]> buffer(new std::byte[size + 1]);
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  uint64_t consumed = 0;
  uint64_t produced = 0;
  int status = Z_OK;
  while (status == Z_OK) {
    const auto offered = static_cast<uInt>(std::min<uint64_t>(packed.size() - consumed, INT32_MAX));
    const auto room = static_cast<uInt>(std::min<uint64_t>(size + 1 - produced, INT32_MAX));
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(packed.data() + consumed));
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(buffer.get() + produced);
    stream.avail_out = room;
    status = inflate(&stream, Z_NO_FLUSH);
    consumed += offered - stream.avail_in;
    produced += room - stream.avail_out;
  }
  inflateEnd(&stream);
  if (status != Z_STREAM_END || produced != size) return std::nullopt;
  return SharedBytes{Bytes(buffer.get(), size), std::shared_ptr<const void>(buffer, buffer.get())};
}

}  // namespace

SharedBytes map_file(const std::string& path) {
  auto file = std::make_shared<const MappedFile>(or_throw(MappedFile::open(path)));
  return {file->bytes(), file};
}

bool ZipArchive::looks_like_zip(Bytes file) {
  if (file.size() < 4) return false;
  const uint64_t signature = cursor_at(file, 0).number(4);
  return signature == kLocalHeader || signature == kEnd;
}

ZipArchive::ZipArchive(SharedBytes file) : file_(std::move(file)) {
  XG_REQUIRE(looks_like_zip(file_.bytes), "not a zip file");
  const Directory directory = find_directory(file_.bytes);
  ByteCursor cursor = cursor_at(file_.bytes, directory.offset);
  uint64_t unclaimed = file_.bytes.size();
  for (uint64_t i = 0; i < directory.entries; ++i) {
    XG_REQUIRE(cursor.number(4) == kCentralHeader, "the zip file's directory is damaged");
    Entry entry;
    cursor.take(4);
    XG_REQUIRE((cursor.number(2) & 1) == 0, "the zip file is encrypted");
    entry.method = static_cast<uint16_t>(cursor.number(2));
    cursor.take(4);
    entry.crc = static_cast<uint32_t>(cursor.number(4));
    entry.packed_size = cursor.number(4);
    entry.size = cursor.number(4);
    const uint64_t name_size = cursor.number(2);
    const uint64_t extra_size = cursor.number(2);
    const uint64_t comment_size = cursor.number(2);
    cursor.take(8);
    entry.header_offset = cursor.number(4);
    std::string name(as_text(cursor.take(name_size)));
    widen(cursor.take(extra_size), {&entry.size, &entry.packed_size, &entry.header_offset});
    cursor.take(comment_size);

    // Entries that overlap could inflate the same bytes any number of times.
    XG_REQUIRE(entry.packed_size <= unclaimed, "the zip file is truncated or damaged: its entries do not fit in it");
    unclaimed -= entry.packed_size;
    if (name.ends_with('/')) continue;
    XG_REQUIRE(entries_.emplace(name, entry).second, "the zip file has two entries named ", name);
    names_.push_back(std::move(name));
  }
}

bool ZipArchive::contains(std::string_view name) const { return entries_.contains(std::string(name)); }

SharedBytes ZipArchive::read(std::string_view name, bool check_crc) const {
  const auto found = entries_.find(std::string(name));
  XG_REQUIRE(found != entries_.end(), "the zip file has no entry ", name);
  const Entry& entry = found->second;
  ByteCursor cursor = cursor_at(file_.bytes, entry.header_offset);
  XG_REQUIRE(cursor.number(4) == kLocalHeader, "zip entry ", name, " is damaged: its header is missing");
  cursor.take(22);
  const uint64_t name_size = cursor.number(2);
  cursor.take(name_size + cursor.number(2));
  SharedBytes content{cursor.take(entry.packed_size), file_.owner};

  if (entry.method == kDeflated) {
    XG_REQUIRE(entry.size / kBestDeflateRatio <= entry.packed_size && entry.size <= uint64_t{kMaxTensorBytes},
               "zip entry ", name, " claims an impossible size of ", entry.size, " bytes");
    std::optional<SharedBytes> unpacked = inflated(content.bytes, entry.size);
    XG_REQUIRE(unpacked, "zip entry ", name, " is damaged: it does not inflate to ", entry.size, " bytes");
    content = std::move(*unpacked);
  } else {
    XG_REQUIRE(entry.method == kStored, "zip entry ", name, " uses compression method ", entry.method,
               "; only stored and deflated entries can be read");
    XG_REQUIRE(entry.size == entry.packed_size, "zip entry ", name, " is damaged: its two sizes differ");
  }
  // With set_crc32_options(False), PyTorch writes 0 for every checksum.
  XG_REQUIRE(!check_crc || entry.crc == 0 ||
                 crc32_z(0, reinterpret_cast<const Bytef*>(content.bytes.data()), content.bytes.size()) == entry.crc,
             "zip entry ", name, " is damaged: its checksum is wrong");
  return content;
}

}  // namespace xg::formats
