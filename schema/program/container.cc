#include "schema/program/container.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/checked.h"
#include "schema/program/bodies.h"
#include "schema/program/features.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"

namespace xg::schema {
namespace {

constexpr size_t kMaxMethods = 64;

Status explain_foreign(std::string_view start) {
  if (start.empty()) return failure(Code::kInvalidModel, "the file is empty");
  const char* hint = "";
  if (start.starts_with("PK")) hint = ": it looks like a .pt2, which has to be lowered first";
  if (start.size() >= 8 && start.substr(4, 2) == "ET") hint = ": it looks like a .pte, which has to be lowered first";
  return failure(Code::kInvalidModel, "not a .xnng file", hint);
}

Result<FileHeader> read_header(Bytes file) {
  const std::string_view start(reinterpret_cast<const char*>(file.data()), std::min(file.size(), kFileMagic.size()));
  if (start != std::string_view(kFileMagic.data(), kFileMagic.size())) return explain_foreign(start);
  FileHeader header;
  XG_TRY(invalid_unless(file.size() >= sizeof header, "the file is truncated: it ends inside its header"));
  std::memcpy(&header, file.data(), sizeof header);
  XG_TRY(unsupported_unless(header.format_version <= kFormatVersion, "the file has the newer format version ",
                            header.format_version, ", and this runtime reads up to version ", kFormatVersion));
  XG_TRY(invalid_unless(header.format_version > 0 && header.reserved == 0 && header.data_offset >= sizeof header &&
                            header.data_offset % kDataAlignment == 0 && header.program_offset % kDataAlignment == 0 &&
                            fits(header.data_offset, header.data_size, header.program_offset) &&
                            header.program_size < FLATBUFFERS_MAX_BUFFER_SIZE,
                        "the file's header is damaged"));
  XG_TRY(invalid_unless(fits(header.program_offset, header.program_size + kSpareBytes, file.size()),
                        "the file is truncated: it has ", file.size(), " of ",
                        header.program_offset + header.program_size + kSpareBytes, " bytes"));
  return header;
}

}  // namespace

Bytes Container::bytes_of(const fb::Extent& extent) const {
  return data.subspan(static_cast<size_t>(extent.offset()), static_cast<size_t>(extent.size()));
}

uint64_t checksum(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

Result<uint64_t> checksum(const MappedFile& file, Bytes bytes) {
  if (!file.holds(bytes)) return checksum(bytes);
  constexpr size_t kPiece = size_t{128} << 10;  // Stays in the cache between being read and being summed.
  std::vector<std::byte> piece(std::min(kPiece, bytes.size()));
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (size_t size = 0; !bytes.empty(); bytes = bytes.subspan(size)) {
    size = std::min(kPiece, bytes.size());
    XG_TRY(file.copy(bytes.first(size), piece.data()));
    XXH3_64bits_update(&state, piece.data(), size);
  }
  return XXH3_64bits_digest(&state);
}

Result<Container> parse_container(Bytes file, const std::function<Result<Bytes>(Bytes program)>& keep) {
  XG_ASSIGN(const FileHeader header, read_header(file));
  Bytes bytes = file.subspan(static_cast<size_t>(header.program_offset), static_cast<size_t>(header.program_size));
  if (keep) {
    XG_ASSIGN(bytes, keep(bytes));
  }
  XG_TRY(invalid_unless(checksum(bytes) == header.program_checksum,
                        "the file is damaged: its program's checksum is wrong"));
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  flatbuffers::Verifier verifier(start, bytes.size(), 16, static_cast<uint32_t>(bytes.size()));
  XG_TRY(invalid_unless(fb::VerifyProgramBuffer(verifier), "the file is damaged: its program is malformed"));
  const fb::Program& program = *fb::GetProgram(start);

  for (uint32_t i = 0; i < length(program.features()); ++i) {
    const std::string feature = program.features()->Get(i)->str();
    if (is_known_feature(feature)) continue;
    return failure(Code::kUnsupported, "the file needs the feature \"", printable(feature),
                   "\", which this runtime does not know");
  }
  XG_TRY(invalid_unless(program.methods()->size() > 0, "the program has no method"));
  XG_TRY(unsupported_unless(program.methods()->size() <= kMaxMethods, "the program has more than ", kMaxMethods,
                            " methods"));
  XG_TRY(validate_bodies(program).within("the program is invalid"));
  for (const fb::Method* method : methods_and_bodies(program)) {
    XG_TRY(validate_method(*method, header.data_size).within("the program is invalid"));
  }
  XG_TRY(unsupported_unless(length(program.blobs()) <= kMaxBlobs, "the program has more than ", kMaxBlobs, " blobs"));
  for (uint32_t i = 0; i < length(program.blobs()); ++i) {
    const fb::Extent& extent = *program.blobs()->Get(i)->data();
    XG_TRY(
        invalid_unless(fits(extent.offset(), extent.size(), header.data_size), "blob ", i, " lies outside the data"));
  }
  return Container{header, file.subspan(static_cast<size_t>(header.data_offset), static_cast<size_t>(header.data_size)),
                   &program};
}

}  // namespace xg::schema
