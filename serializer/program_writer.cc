#include "serializer/program_writer.h"

#include <xxhash.h>

#include <array>

#include "base/checked.h"
#include "base/error.h"
#include "graph/reference/streaming.h"
#include "schema/program/bodies.h"
#include "schema/program/container.h"
#include "schema/program/features.h"

namespace xg::serializer {
namespace {

constexpr size_t kWriteBytes = 1 << 19;
constexpr std::array<std::byte, schema::kDataAlignment> kZeros{};

auto new_hasher() {
  std::unique_ptr<XXH3_state_t, void (*)(XXH3_state_t*)> hasher(XXH3_createState(),
                                                                [](XXH3_state_t* state) { XXH3_freeState(state); });
  if (hasher == nullptr) throw std::bad_alloc();
  XXH3_64bits_reset(hasher.get());
  return hasher;
}

Bytes padding_after(uint64_t size) {
  return Bytes(kZeros).first(round_up<uint64_t>(size, schema::kDataAlignment) - size);
}

}  // namespace

ProgramWriter::ProgramWriter(AtomicFile& file) : file_(file), all_data_(new_hasher()) {
  static_assert(sizeof(schema::FileHeader) == sizeof kZeros && kSpareBytes == sizeof kZeros);
  append(kZeros);
}

ProgramWriter::~ProgramWriter() = default;

void ProgramWriter::append(Bytes bytes) {
  if (pending_.size() + bytes.size() > kWriteBytes) flush();
  if (bytes.size() > kWriteBytes) return or_throw(file_.append(bytes));
  pending_.insert(pending_.end(), bytes.begin(), bytes.end());
}

void ProgramWriter::flush() {
  or_throw(file_.append(pending_));
  pending_.clear();
}

fb::Extent ProgramWriter::add_stream(const std::function<void(const Sink&)>& produce) {
  // Whether the bytes repeat earlier ones shows only at their end, so they are written first and then taken back.
  const uint64_t start = size();
  const Hasher own = new_hasher();
  const Hasher before = new_hasher();
  XXH3_copyState(before.get(), all_data_.get());
  const auto write = [&](Bytes bytes) {
    XXH3_64bits_update(all_data_.get(), bytes.data(), bytes.size());
    append(bytes);
  };
  produce([&](Bytes bytes) {
    XXH3_128bits_update(own.get(), bytes.data(), bytes.size());
    write(bytes);
  });
  const XXH128_hash_t hash = XXH3_128bits_digest(own.get());
  const fb::Extent extent(start - sizeof(schema::FileHeader), size() - start);
  const auto [entry, is_new] = by_content_.try_emplace({extent.size(), hash.low64, hash.high64}, extent);
  if (is_new) {
    write(padding_after(size()));
  } else {
    XXH3_copyState(all_data_.get(), before.get());
    pending_.resize(start > file_.size() ? start - file_.size() : 0);
    if (start < file_.size()) or_throw(file_.truncate(start));
  }
  return entry->second;
}

fb::Extent ProgramWriter::add(Bytes bytes) {
  return add_stream([&](const Sink& sink) { sink(bytes); });
}

fb::Extent ProgramWriter::add(graph::Value constant) {
  if (const auto found = by_value_.find(constant); found != by_value_.end()) return found->second;
  return by_value_[constant] = add_stream([&](const Sink& sink) {
           graph::for_each_slab(constant, [&](const graph::Tensor& slab) { sink(slab.bytes()); });
         });
}

uint32_t ProgramWriter::add_body(std::unique_ptr<fb::MethodT> body) {
  bodies_.push_back(std::move(body));
  return static_cast<uint32_t>(bodies_.size() - 1);
}

void ProgramWriter::finish(fb::ProgramT program) {
  if (!bodies_.empty()) program.bodies = std::move(bodies_);
  program.features = schema::features_of(program);
  flatbuffers::FlatBufferBuilder builder;
  fb::FinishProgramBuffer(builder, fb::Program::Pack(builder, &program));
  const Bytes bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  const schema::FileHeader header = {.data_offset = sizeof(schema::FileHeader),
                                     .data_size = size() - sizeof(schema::FileHeader),
                                     .program_offset = size(),
                                     .program_size = bytes.size(),
                                     .data_checksum = XXH3_64bits_digest(all_data_.get()),
                                     .program_checksum = schema::checksum(bytes)};
  for (const fb::Method* method : schema::methods_and_bodies(*fb::GetProgram(bytes.data()))) {
    or_throw(schema::validate_method(*method, header.data_size));
  }
  append(bytes);
  append(kZeros);
  flush();
  or_throw(file_.overwrite(0, std::as_bytes(std::span(&header, 1))));
}

}  // namespace xg::serializer
