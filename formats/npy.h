#pragma once

// NumPy's format for one array.

#include <string>

#include "base/os/mapped_file.h"
#include "formats/array.h"

namespace xg::formats {

bool looks_like_npy(Bytes file);

// Takes every header version, byte order and element order. uint16, uint32 and uint64 become wider signed integers.
Array parse_npy(Bytes file);

// What precedes the array's bytes in a file. NumPy has no bfloat16, so that is an error.
std::string npy_header(const Array& array);

}  // namespace xg::formats
