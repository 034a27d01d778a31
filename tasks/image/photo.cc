#include "tasks/image/photo.h"

#include <stb_image.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "tasks/image/metadata.h"

namespace xg::image {
namespace {

void check_size(size_t width, size_t height) {
  constexpr size_t kLongestSide = 16384;
  constexpr size_t kMostPixels = 200'000'000;
  constexpr size_t kMostElongated = 200;  // A model scales the shorter side up to its own size, and the longer with it.
  const auto [shorter, longer] = std::minmax(width, height);
  if (shorter == 0 || longer > kLongestSide || width * height > kMostPixels || longer > shorter * kMostElongated) {
    fail(Code::kInvalidArgument, "the image is ", width, " x ", height, " pixels; the limits are 1 to ", kLongestSide,
         " a side, ", kMostPixels / 1'000'000, " million in all, and one side ", kMostElongated, " times the other");
  }
}

// EXIF's orientations 5 to 8 are 1 to 4 of the transposed image.
Pixels turned(Pixels pixels, int orientation) {
  if (orientation > 4) {
    std::swap(pixels.width, pixels.height);
    std::swap(pixels.right, pixels.down);
  }
  const auto flip = [&](int64_t& step, int64_t count) {
    pixels.top_left += step * (count - 1);
    step = -step;
  };
  const int flips = (orientation - 1) % 4;
  if (flips == 1 || flips == 2) flip(pixels.right, pixels.width);
  if (flips == 2 || flips == 3) flip(pixels.down, pixels.height);
  return pixels;
}

}  // namespace

Pixels Pixels::dense(std::span<const uint8_t> bytes, size_t width, size_t height) {
  check_size(width, height);
  const auto channels = static_cast<int64_t>(bytes.size() / (width * height));
  if (channels < 1 || channels > 4 || bytes.size() % (width * height) != 0) {
    fail(Code::kInvalidArgument, bytes.size(), " bytes are not ", width, " x ", height, " pixels of 1 to 4 bytes each");
  }
  const auto columns = static_cast<int64_t>(width);
  return {bytes.data(), columns, static_cast<int64_t>(height), channels, channels, channels * columns};
}

void Pixels::copy_as_rgb(std::span<uint8_t> to) const {
  const int64_t next_colour = channels < 3 ? 0 : 1;
  uint8_t* out = to.data();
  for (int64_t y = 0; y < height; ++y) {
    const uint8_t* row = top_left + y * down;
    if (channels == 3 && right == 3) {
      out = std::copy_n(row, 3 * width, out);
      continue;
    }
    for (int64_t x = 0; x < width; ++x) {
      for (int64_t colour = 0; colour < 3; ++colour) *out++ = row[x * right + colour * next_colour];
    }
  }
}

Photo::Photo(std::string_view file) : decoded_(nullptr, stbi_image_free) {
  if (file.size() > INT32_MAX) fail(Code::kInvalidArgument, "the image file is larger than 2 GiB");
  const Metadata metadata = read_metadata(file);
  check_size(metadata.width, metadata.height);
  int width = 0;
  int height = 0;
  decoded_.reset(stbi_load_from_memory(reinterpret_cast<const uint8_t*>(file.data()), static_cast<int>(file.size()),
                                       &width, &height, nullptr, 3));
  if (decoded_ == nullptr) {
    const char* reason = stbi_failure_reason();
    fail(Code::kInvalidArgument, "the image cannot be decoded: ", reason == nullptr ? "it is damaged" : reason);
  }
  upright_ = turned(Pixels::dense({decoded_.get(), size_t{3} * width * height}, width, height), metadata.orientation);
}

}  // namespace xg::image
