#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace xg::image {

// A view of pixels, of 1 to 4 bytes each: grey, grey and alpha, RGB or RGBA.
struct Pixels {
  const uint8_t* top_left;
  int64_t width;
  int64_t height;
  int64_t channels;
  int64_t right;  // Steps in bytes, which may be negative.
  int64_t down;

  // Refuses a size that is past the limits, or that `bytes` do not fit.
  static Pixels dense(std::span<const uint8_t> bytes, size_t width, size_t height);
  void copy_as_rgb(std::span<uint8_t> to) const;
};

// A decoded JPEG or PNG file.
class Photo {
 public:
  explicit Photo(std::string_view file);

  const Pixels& upright() const { return upright_; }

 private:
  std::unique_ptr<uint8_t, void (*)(void*)> decoded_;
  Pixels upright_{};
};

}  // namespace xg::image
