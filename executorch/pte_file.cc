#include "executorch/pte_file.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/checked.h"
#include "base/error.h"
#include "base/os/paths.h"
#include "executorch/pte.h"
#include "schema/require.h"

namespace xg::executorch {
namespace {

namespace fs = std::filesystem;

template <typename Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

// Both files have a FlatBuffer's first eight bytes, and then a header of their own.
constexpr size_t kIdentifierAt = 4;
constexpr size_t kHeaderAt = 8;
constexpr size_t kProgramSizeAt = 16;
constexpr size_t kProgramSegmentsAt = 24;
constexpr size_t kDataFlatBufferAt = 16;
constexpr size_t kDataFlatBufferSizeAt = 24;
constexpr size_t kDataSegmentsAt = 32;

std::string_view tag_at(Bytes file, size_t offset) {
  if (!fits(offset, 4, file.size())) return {};
  return {reinterpret_cast<const char*>(file.data()) + offset, 4};
}

Bytes part_of(Bytes whole, uint64_t offset, uint64_t size, std::string_view what) {
  XG_REQUIRE(fits(offset, size, whole.size()), "the file is truncated or damaged: ", what, " lies outside it");
  return whole.subspan(static_cast<size_t>(offset), static_cast<size_t>(size));
}

uint64_t number_at(Bytes file, size_t offset) {
  uint64_t number = 0;
  std::memcpy(&number, part_of(file, offset, sizeof number, "its header").data(), sizeof number);
  return number;
}

template <typename Root>
const Root& verified_root(Bytes bytes) {
  XG_REQUIRE(bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "the file is damaged: its FlatBuffer is too large");
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  flatbuffers::Verifier verifier(start, bytes.size(), 16, static_cast<uint32_t>(bytes.size()));
  XG_REQUIRE(verifier.VerifyBuffer<Root>(nullptr), "the file is truncated or damaged: its FlatBuffer is malformed");
  const Root& root = *flatbuffers::GetRoot<Root>(start);
  if (root.version() != 0) refuse("it has the newer schema version ", root.version(), ", and only 0 is known");
  return root;
}

std::vector<Bytes> find_segments(Bytes file, uint64_t area_offset, const Tables<et::Segment>* listed) {
  std::vector<Bytes> segments(length(listed));
  for (uint32_t i = 0; i < segments.size(); ++i) {
    const et::Segment& segment = *listed->Get(i);
    if (segment.size() == 0) continue;
    XG_REQUIRE(area_offset != 0, "the file is damaged: it lists segments, but has no place for them");
    const uint64_t offset = checked_add(area_offset, segment.offset()).value_or(UINT64_MAX);
    segments[i] = part_of(file, offset, segment.size(), "a segment");
  }
  return segments;
}

Bytes segment_at(const std::vector<Bytes>& segments, uint32_t index) {
  XG_REQUIRE(index < segments.size(), "segment ", index, " does not exist");
  return segments[index];
}

std::unordered_map<std::string_view, Bytes> find_named(const std::vector<Bytes>& segments,
                                                       const Tables<et::NamedData>* listed) {
  std::unordered_map<std::string_view, Bytes> named;
  for (uint32_t i = 0; i < length(listed); ++i) {
    named.emplace(text_of(listed->Get(i)->key()), segment_at(segments, listed->Get(i)->segment()));
  }
  return named;
}

Bytes blob_at(const Tables<et::Blob>* blobs, uint32_t index, std::string_view noun) {
  XG_REQUIRE(index < length(blobs), noun, " ", index, " does not exist");
  const auto* bytes = blobs->Get(index)->bytes();
  return bytes == nullptr ? Bytes() : std::as_bytes(std::span(bytes->data(), bytes->size()));
}

}  // namespace

bool looks_like_pte(Bytes bytes) {
  const std::string_view identifier = tag_at(bytes, kIdentifierAt);
  return identifier.starts_with("ET") &&
         std::ranges::all_of(identifier.substr(2), [](char letter) { return letter >= '0' && letter <= '9'; });
}

PteFile::PteFile(const std::string& path) : own_{path_of(path), or_throw(MappedFile::open(path))} {
  const Bytes file = own_.file.bytes();
  XG_REQUIRE(looks_like_pte(file), "not a .pte file");
  if (tag_at(file, kIdentifierAt) != et::ProgramIdentifier()) {
    refuse("it has ExecuTorch's format ", tag_at(file, kIdentifierAt), ", and only ET12 is known");
  }
  const bool has_header = tag_at(file, kHeaderAt) == "eh00";
  program_ =
      &verified_root<et::Program>(has_header ? part_of(file, 0, number_at(file, kProgramSizeAt), "its program") : file);
  own_.segments = find_segments(file, has_header ? number_at(file, kProgramSegmentsAt) : 0, program_->segments());
  own_.named = find_named(own_.segments, program_->named_data());
}

Bytes PteFile::payload(const et::Delegate& delegate) const {
  const et::PayloadReference* reference = delegate.payload();
  XG_REQUIRE(reference != nullptr, "it has no payload");
  if (reference->location() == et::Location::Segment) return segment_at(own_.segments, reference->index());
  XG_REQUIRE(reference->location() == et::Location::Inline, "its payload is in an unknown kind of place");
  return blob_at(program_->inline_payloads(), reference->index(), "payload");
}

Bytes PteFile::constant(uint32_t index, uint64_t size) const {
  const et::ConstantOffsets* table = program_->constant_offsets();
  if (table == nullptr || length(table->offsets()) == 0) {
    return part_of(blob_at(program_->inline_constants(), index, "constant"), 0, size, "a constant");
  }
  XG_REQUIRE(index < table->offsets()->size(), "constant ", index, " does not exist");
  // The verifier does not see to it that 8-byte elements are aligned.
  uint64_t offset = 0;
  std::memcpy(&offset, table->offsets()->Data() + index * sizeof offset, sizeof offset);
  return part_of(segment_at(own_.segments, table->segment()), offset, size, "a constant");
}

PteFile::Source PteFile::open_data_file(const fs::path& path) try {
  Source source{path, or_throw(MappedFile::open(xg::text_of(path)))};
  const Bytes file = source.file.bytes();
  XG_REQUIRE(tag_at(file, kIdentifierAt) == "FT01" && tag_at(file, kHeaderAt) == "FH01", "not a .ptd file");
  const uint64_t end =
      checked_add(number_at(file, kDataFlatBufferAt), number_at(file, kDataFlatBufferSizeAt)).value_or(UINT64_MAX);
  const auto& root = verified_root<et::DataFile>(part_of(file, 0, end, "its index"));
  source.segments = find_segments(file, number_at(file, kDataSegmentsAt), root.segments());
  source.named = find_named(source.segments, root.named_data());
  return source;
} catch (const Error& error) {
  fail(error.code(), xg::text_of(path), ": ", error.what());
}

void PteFile::open_neighbours() {
  std::error_code ignored;
  const fs::path namesake = fs::path(own_.path).replace_extension(".ptd");
  if (fs::is_regular_file(namesake, ignored)) namesake_ = open_data_file(namesake);
  std::set<fs::path> paths;
  for (const auto& entry :
       fs::directory_iterator(own_.path.has_parent_path() ? own_.path.parent_path() : ".", ignored)) {
    const fs::path& path = entry.path();
    if (path.extension() == ".ptd" && path.filename() != namesake.filename() && entry.is_regular_file(ignored)) {
      paths.insert(path);
    }
  }
  std::vector<Source> sources;
  for (const fs::path& path : paths) {
    // It may belong to another model, so its damage matters only if a key is then missing.
    try {
      sources.push_back(open_data_file(path));
    } catch (const Error& error) {
      unreadable_ += cat("; ", error.what());
    }
  }
  neighbours_ = std::move(sources);
}

std::optional<Bytes> PteFile::find_in_neighbours(std::string_view key) const {
  if (namesake_ && namesake_->named.contains(key)) return namesake_->named.at(key);
  const Source* holder = nullptr;
  for (const Source& source : *neighbours_) {
    if (!source.named.contains(key)) continue;
    // Keys may be no more than parameters' names, which different models share.
    XG_REQUIRE(holder == nullptr || std::ranges::equal(holder->named.at(key), source.named.at(key)), "both ",
               xg::text_of(holder->path), " and ", xg::text_of(source.path), " have data named \"", printable(key),
               "\"; give the right one the name ", xg::text_of(fs::path(own_.path).replace_extension(".ptd")));
    holder = &source;
  }
  return holder == nullptr ? std::nullopt : std::optional(holder->named.at(key));
}

Bytes PteFile::named_data(std::string_view key) {
  if (const auto found = own_.named.find(key); found != own_.named.end()) return found->second;
  if (!neighbours_) open_neighbours();
  const std::optional<Bytes> bytes = find_in_neighbours(key);
  XG_REQUIRE(bytes, "the data named \"", printable(key), "\" is neither in the file nor in a .ptd beside it",
             unreadable_);
  return *bytes;
}

void PteFile::release(Bytes part) const {
  own_.file.release(part);
  if (namesake_) namesake_->file.release(part);
  if (!neighbours_) return;
  for (const Source& source : *neighbours_) source.file.release(part);
}

}  // namespace xg::executorch
