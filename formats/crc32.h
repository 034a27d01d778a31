#pragma once

#include <cstdint>

#include "base/os/mapped_file.h"

namespace xg::importers {

// The checksum of a zip entry. Every weight passes through it, so it runs at the speed of memory where it can.
uint32_t zip_crc32(Bytes bytes);

}  // namespace xg::importers
