#pragma once

#include <cstddef>
#include <string_view>

namespace xg::image {

// What must be known of a file besides its pixels, and before they are decoded.
struct Metadata {
  size_t width = 0;
  size_t height = 0;
  int orientation = 1;  // As EXIF numbers them, from 1 to 8.
};

// Refuses what is no JPEG or PNG, or is cut short.
Metadata read_metadata(std::string_view file);

}  // namespace xg::image
