#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace xg {

// One argument of cat(). A span of integers prints as "[2, 3]".
class TextPiece {
 public:
  TextPiece(const char* text) : view_(text) {}
  TextPiece(std::string_view text) : view_(text) {}
  TextPiece(const std::string& text) : view_(text) {}
  TextPiece(char letter) : owned_(1, letter) {}
  TextPiece(double number);
  TextPiece(std::span<const int64_t> numbers);
  template <std::integral T>
  TextPiece(T number) : owned_(std::to_string(number)) {}

  std::string_view view() const { return owned_.empty() ? view_ : owned_; }

 private:
  std::string_view view_;
  std::string owned_;
};

std::string cat_pieces(std::initializer_list<TextPiece> pieces);

// Joins strings, numbers and shapes: cat("input ", 2, " has shape ", sizes).
template <typename... Pieces>
std::string cat(const Pieces&... pieces) {
  return cat_pieces({TextPiece(pieces)...});
}

std::string join(std::span<const std::string> parts, std::string_view separator);

// Escapes control characters other than newlines, so that text from a model cannot drive a terminal.
std::string printable(std::string_view text);

// "512 B", "3.4 MB": powers of 1000.
std::string format_bytes(uint64_t bytes);

}  // namespace xg
