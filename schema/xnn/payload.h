#pragma once

// The framing around an XNNGraph FlatBuffer, and the numbers that its schema leaves out.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/status.h"

namespace xg::xnn {

struct XNNGraph;

inline constexpr uint32_t kNoId = 0xFFFFFFFF;
inline constexpr uint64_t kNamedOffset = ~uint64_t{0};  // The offset of a constant that has a key.
inline constexpr size_t kMaxDims = 6;
inline constexpr size_t kMaxExternals = 4096;
inline constexpr size_t kPayloadAlignment = 16;

// On x86, a Convert of a float of 2^31 steps or more gives the lowest integer and not the highest. Clamping the float
// to this many steps first changes nothing else.
inline constexpr float kSaturatingSteps = 512;

// Flags of values.
inline constexpr uint32_t kExternalInput = 0x1;
inline constexpr uint32_t kExternalOutput = 0x2;

// Flags of nodes.
inline constexpr uint32_t kTransposeWeights = 0x1;  // A filter is [in, out]; a second matrix is [n, k].
inline constexpr uint32_t kAlignCorners = 0x8;
inline constexpr uint32_t kKeepDims = 0x40;

struct Payload {
  const XNNGraph* graph = nullptr;  // Has passed the FlatBuffers verifier, and no more.
  Bytes flatbuffer;
  Bytes constants;     // The constant region.
  bool framed = true;  // False for an old payload: a bare FlatBuffer that holds its own constants.
};

// Frames a finished XNNGraph. Offsets into `constants` should be multiples of kPayloadAlignment.
std::vector<std::byte> write_payload(Bytes flatbuffer, Bytes constants = {});
// The same up to the constants, for a writer that streams them.
std::vector<std::byte> write_payload_head(Bytes flatbuffer, uint64_t constants_size);

// Whether `bytes` begin as a payload does.
bool looks_like_payload(Bytes bytes);

// The result points into `bytes`, which must be aligned to 8, or into the copy of the FlatBuffer that `keep` makes.
Result<Payload> parse_payload(Bytes bytes, const std::function<Result<Bytes>(Bytes flatbuffer)>& keep = nullptr);

}  // namespace xg::xnn
