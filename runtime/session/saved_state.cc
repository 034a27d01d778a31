// A header; then runs, each a Run and its bytes, in order; then the XXH3 checksum of all that.

#include "runtime/session/saved_state.h"

#include <algorithm>
#include <cstring>

#include "base/checked.h"
#include "schema/program/container.h"

namespace xg::runtime {
namespace {

struct SavedHeader {
  std::array<char, 8> magic = {'X', 'N', 'N', 'G', 'S', 'T', 'A', '1'};
  ModelIdentity model{};
};

struct Run {
  uint64_t buffer;
  uint64_t offset;
  uint64_t size;
};

constexpr size_t kGrain = 256;

bool is_blank(Bytes bytes) {
  static constexpr std::array<std::byte, kGrain> kZeros{};
  return std::memcmp(bytes.data(), kZeros.data(), bytes.size()) == 0;
}

Bytes grain_at(Bytes buffer, size_t at) { return buffer.subspan(at, std::min(kGrain, buffer.size() - at)); }

// False if they are malformed.
bool for_each_run(Bytes saved, StateBuffers buffers, const auto& visit) {
  Bytes rest = saved.subspan(sizeof(SavedHeader), saved.size() - sizeof(SavedHeader) - sizeof(uint64_t));
  for (Run run{}; rest.size() >= sizeof run; rest = rest.subspan(static_cast<size_t>(run.size))) {
    std::memcpy(&run, rest.data(), sizeof run);
    rest = rest.subspan(sizeof run);
    if (run.buffer >= buffers.size() || run.size > rest.size() ||
        !fits(run.offset, run.size, buffers[run.buffer].size())) {
      return false;
    }
    visit(buffers[run.buffer].data() + run.offset, rest.first(static_cast<size_t>(run.size)));
  }
  return rest.empty();
}

}  // namespace

size_t save_state(StateBuffers buffers, const ModelIdentity& model, std::span<std::byte> destination) {
  size_t size = 0;
  const auto put = [&](const void* data, size_t bytes) {
    if (fits(size, bytes, destination.size())) std::memcpy(destination.data() + size, data, bytes);
    size += bytes;
  };
  const SavedHeader header{.model = model};
  put(&header, sizeof header);
  for (size_t index = 0; index < buffers.size(); ++index) {
    const Bytes buffer = buffers[index];
    for (size_t at = 0; at < buffer.size(); at += kGrain) {
      const size_t start = at;
      while (at < buffer.size() && !is_blank(grain_at(buffer, at))) at += kGrain;
      if (at == start) continue;
      const Run run = {index, start, std::min(at, buffer.size()) - start};
      put(&run, sizeof run);
      put(buffer.data() + start, static_cast<size_t>(run.size));
    }
  }
  const uint64_t checksum = size <= destination.size() ? schema::checksum(destination.first(size)) : 0;
  put(&checksum, sizeof checksum);
  return size;
}

Status check_saved_state(Bytes saved, StateBuffers buffers, const ModelIdentity& model) {
  SavedHeader header;
  uint64_t checksum = 0;
  if (saved.size() < sizeof header + sizeof checksum || std::memcmp(saved.data(), &header, sizeof header.magic) != 0) {
    return failure(Code::kInvalidArgument, "these bytes are not a saved state");
  }
  std::memcpy(&header, saved.data(), sizeof header);
  std::memcpy(&checksum, saved.last(sizeof checksum).data(), sizeof checksum);
  const bool is_whole = schema::checksum(saved.first(saved.size() - sizeof checksum)) == checksum;
  if (is_whole && header.model != model) return failure(Code::kInvalidArgument, "the state was saved by another model");
  if (is_whole && for_each_run(saved, buffers, [](std::byte*, Bytes) {})) return {};
  return failure(Code::kInvalidArgument, "the saved state is damaged or cut short");
}

void restore_state(Bytes saved, StateBuffers buffers) {
  for_each_run(saved, buffers, [](std::byte* to, Bytes from) { std::copy(from.begin(), from.end(), to); });
}

}  // namespace xg::runtime
