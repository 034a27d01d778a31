#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/array.h"
#include "formats/zip_archive.h"

namespace xg::formats {

// The arrays of a .npz file, or the one of a .npy file, which is then named arr_0. The content tells which it is.
std::vector<Array> read_arrays(const std::string& path);
std::vector<Array> parse_arrays(const SharedBytes& file);

// Writes a .npz file, whole or not at all. bfloat16 is widened to float32. A name is changed only if it repeats an
// earlier one, or could be taken for a path.
void write_npz(const std::string& path, std::span<const Array> arrays);

}  // namespace xg::formats
