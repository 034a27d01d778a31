#include "schema/xnn/payload.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/checked.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::xnn {
namespace {

#pragma pack(push, 1)
struct Frame {
  uint32_t zero = 0;
  char magic[4] = {'X', 'H', '0', '0'};
  uint16_t length = 30;
  uint32_t flatbuffer_offset = 32;
  uint32_t flatbuffer_size = 0;
  uint32_t constants_offset = 0;
  uint64_t constants_size = 0;
};
#pragma pack(pop)

std::string_view identifier(Bytes bytes) {
  return bytes.size() < 8 ? std::string_view() : std::string_view(reinterpret_cast<const char*>(bytes.data()) + 4, 4);
}

bool is_flatbuffer(Bytes bytes) { return identifier(bytes) == "XN00" || identifier(bytes) == "XN01"; }

Status damaged(std::string_view why) { return failure(Code::kInvalidModel, "damaged XNNGraph payload: ", why); }

}  // namespace

std::vector<std::byte> write_payload_head(Bytes flatbuffer, uint64_t constants_size) {
  Frame frame;
  frame.flatbuffer_size = static_cast<uint32_t>(flatbuffer.size());
  frame.constants_offset =
      frame.flatbuffer_offset + static_cast<uint32_t>(round_up(flatbuffer.size(), kPayloadAlignment));
  frame.constants_size = constants_size;
  std::vector<std::byte> payload(frame.constants_offset);
  std::memcpy(payload.data(), &frame, sizeof frame);
  std::copy(flatbuffer.begin(), flatbuffer.end(), payload.data() + frame.flatbuffer_offset);
  return payload;
}

std::vector<std::byte> write_payload(Bytes flatbuffer, Bytes constants) {
  std::vector<std::byte> payload = write_payload_head(flatbuffer, constants.size());
  payload.insert(payload.end(), constants.begin(), constants.end());
  return payload;
}

bool looks_like_payload(Bytes bytes) { return identifier(bytes) == "XH00" || is_flatbuffer(bytes); }

Result<Payload> parse_payload(Bytes bytes, const std::function<Result<Bytes>(Bytes flatbuffer)>& keep) {
  Payload payload{.flatbuffer = bytes, .framed = identifier(bytes) == "XH00"};
  if (payload.framed) {
    Frame frame;
    if (bytes.size() < sizeof frame) return damaged("its header is cut short");
    std::memcpy(&frame, bytes.data(), sizeof frame);
    if (!fits(frame.flatbuffer_offset, frame.flatbuffer_size, frame.constants_offset) ||
        !fits(frame.constants_offset, frame.constants_size, bytes.size())) {
      return damaged("its regions overlap or run past its end");
    }
    payload.flatbuffer = bytes.subspan(frame.flatbuffer_offset, frame.flatbuffer_size);
    payload.constants = bytes.subspan(frame.constants_offset, static_cast<size_t>(frame.constants_size));
  }
  if (keep) {
    XG_ASSIGN(payload.flatbuffer, keep(payload.flatbuffer));
  }
  if (!is_flatbuffer(payload.flatbuffer)) return damaged("its identifier is neither XN00 nor XN01");
  const auto* start = reinterpret_cast<const uint8_t*>(payload.flatbuffer.data());
  if (reinterpret_cast<uintptr_t>(start) % 8 != 0) return damaged("its FlatBuffer is misaligned");
  if (payload.flatbuffer.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return damaged("its FlatBuffer is too large");
  // A table takes four bytes or more, so only a buffer that shares tables over and over meets this limit.
  flatbuffers::Verifier verifier(start, payload.flatbuffer.size(), 16,
                                 static_cast<uint32_t>(payload.flatbuffer.size()));
  if (!verifier.VerifyBuffer<XNNGraph>(nullptr)) return damaged("its FlatBuffer is malformed");
  payload.graph = GetXNNGraph(start);
  return payload;
}

}  // namespace xg::xnn
