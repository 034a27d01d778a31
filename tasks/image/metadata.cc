#include "tasks/image/metadata.h"

#include <algorithm>
#include <cstdint>

#include "base/error.h"

namespace xg::image {
namespace {

using namespace std::string_view_literals;

std::string_view bytes_at(std::string_view bytes, uint64_t at, uint64_t count) {
  return at < bytes.size() ? bytes.substr(at, count) : "";
}

// 0 past the end.
uint64_t number_at(std::string_view bytes, uint64_t at, size_t size, bool is_big_endian = true) {
  const std::string_view digits = bytes_at(bytes, at, size);
  uint64_t value = 0;
  for (size_t i = 0; i < size && digits.size() == size; ++i) {
    value = value << 8 | static_cast<uint8_t>(digits[is_big_endian ? i : size - 1 - i]);
  }
  return value;
}

int exif_orientation(std::string_view tiff) {
  constexpr uint64_t kOrientationTag = 0x0112;
  constexpr uint64_t kLongType = 4;
  const auto read = [&](uint64_t at, size_t size) { return number_at(tiff, at, size, tiff.starts_with("MM")); };
  const uint64_t directory = read(4, 4);
  for (uint64_t left = read(directory, 2), entry = directory + 2; left > 0 && entry < tiff.size();
       --left, entry += 12) {
    if (read(entry, 2) != kOrientationTag) continue;
    const uint64_t value = read(entry + 8, read(entry + 2, 2) == kLongType ? 4 : 2);
    if (value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

[[noreturn]] void refuse_as_cut_short() { fail(Code::kInvalidArgument, "the image file is cut short"); }

Metadata of_jpeg(std::string_view file) {
  Metadata found;
  for (size_t at = 2; (at = file.find_first_not_of('\xFF', file.find('\xFF', at))) != std::string_view::npos;) {
    const uint64_t marker = number_at(file, at, 1);
    const uint64_t size = std::max<uint64_t>(number_at(file, at + 1, 2), 2);
    const std::string_view body = bytes_at(file, at + 3, size - 2);
    if (marker == 0xDA) {  // The pixels. The decoder would make up those that are missing.
      if (file.find("\xFF\xD9", at) != std::string_view::npos) return found;
      break;
    }
    if (marker == 0xE1 && body.starts_with("Exif\0\0"sv)) found.orientation = exif_orientation(body.substr(6));
    const bool is_frame = marker >> 4 == 0xC && marker != 0xC4 && marker != 0xC8 && marker != 0xCC;
    if (is_frame && found.width == 0) {
      found.height = number_at(body, 1, 2);
      found.width = number_at(body, 3, 2);
    }
    at += size + 1;
  }
  refuse_as_cut_short();
}

Metadata of_png(std::string_view file) {
  Metadata found = {static_cast<size_t>(number_at(file, 16, 4)), static_cast<size_t>(number_at(file, 20, 4))};
  for (uint64_t at = 8; at < file.size(); at += number_at(file, at, 4) + 12) {
    const std::string_view type = bytes_at(file, at + 4, 4);
    if (type == "IEND") return found;
    if (type == "eXIf") found.orientation = exif_orientation(bytes_at(file, at + 8, number_at(file, at, 4)));
  }
  refuse_as_cut_short();
}

}  // namespace

Metadata read_metadata(std::string_view file) {
  if (file.starts_with("\xFF\xD8")) return of_jpeg(file);
  if (file.starts_with("\x89PNG")) return of_png(file);
  fail(Code::kInvalidArgument, "the image is no JPEG or PNG file; save it as one of those");
}

}  // namespace xg::image
