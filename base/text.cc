#include "base/text.h"

#include <array>
#include <cstdio>

namespace xg {

TextPiece::TextPiece(double number) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.7g", number);
  owned_ = digits.data();
}

TextPiece::TextPiece(std::span<const int64_t> numbers) : owned_("[") {
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (i > 0) owned_ += ", ";
    owned_ += std::to_string(numbers[i]);
  }
  owned_ += ']';
}

std::string cat_pieces(std::initializer_list<TextPiece> pieces) {
  std::string text;
  for (const TextPiece& piece : pieces) text += piece.view();
  return text;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) text += separator;
    text += parts[i];
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string safe;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F are control characters too: C2 80 to C2 9F in UTF-8.
    const bool wide_control =
        byte == 0xC2 && i + 1 < text.size() && (static_cast<unsigned char>(text[i + 1]) & 0xE0) == 0x80;
    if (wide_control || byte == 0x7F || (byte < 0x20 && byte != '\n')) {
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\x%02x",
                    wide_control ? static_cast<unsigned char>(text[++i]) : byte);
      safe += escape.data();
    } else {
      safe += text[i];
    }
  }
  return safe;
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1000) return cat(bytes, " B");
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB"};
  double amount = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; amount >= 1000 && unit + 1 < kUnits.size(); ++unit) amount /= 1000;
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.1f %s", amount, kUnits[unit]);
  return text.data();
}

}  // namespace xg
