#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "base/os/mapped_file.h"

namespace xg::formats {

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

// Reads little-endian fields in order. Reading past the end throws, with the message `overrun`.
class ByteCursor {
 public:
  ByteCursor(Bytes bytes, const char* overrun) : rest_(bytes), overrun_(overrun) {}

  Bytes take(uint64_t count) {
    XG_REQUIRE(count <= rest_.size(), overrun_);
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  uint64_t number(int width) {
    const Bytes field = take(width);
    uint64_t value = 0;
    for (int i = 0; i < width; ++i) value |= std::to_integer<uint64_t>(field[i]) << (8 * i);
    return value;
  }

  Bytes rest() const { return rest_; }

 private:
  Bytes rest_;
  const char* overrun_;
};

}  // namespace xg::formats
