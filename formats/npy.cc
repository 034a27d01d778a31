#include "formats/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <string_view>

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"
#include "formats/byte_cursor.h"

namespace xg::formats {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Encoding {
  std::string_view code;  // NumPy's letter for the kind, and the bytes of an element.
  DType dtype;

  size_t bytes() const { return code[1] - '0'; }
};

// The first row of a dtype is how it is written.
constexpr std::array<Encoding, 12> kEncodings = {{
    {"f2", DType::kF16},
    {"f4", DType::kF32},
    {"f8", DType::kF64},
    {"i1", DType::kI8},
    {"i2", DType::kI16},
    {"i4", DType::kI32},
    {"i8", DType::kI64},
    {"b1", DType::kBool},
    {"u1", DType::kU8},
    {"u2", DType::kI32},
    {"u4", DType::kI64},
    {"u8", DType::kI64},
}};

struct Header {
  const Encoding* encoding = nullptr;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

template <typename... Pieces>
[[noreturn]] void reject(const Pieces&... pieces) {
  fail(Code::kInvalidArgument, pieces...);
}

// Reads the Python dictionary {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    bool has_shape = false;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        read_dtype(header);
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = tuple();
        has_shape = true;
      } else {
        damaged();
      }
      accept(",");
    }
    if (header.encoding == nullptr || !has_shape) damaged();
    return header;
  }

 private:
  [[noreturn]] static void damaged() { reject("the .npy header is damaged"); }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged();
  }

  std::string_view quoted() {
    const std::string_view quote = accept("'") ? "'" : (expect("\""), "\"");
    const size_t length = rest_.find(quote);
    if (length == std::string_view::npos) damaged();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  void read_dtype(Header& header) {
    if (accept("[")) reject("the array has a structured dtype; save plain numbers");
    const std::string_view text = quoted();
    const std::string_view code = text.substr(text.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::ranges::find(kEncodings, code, &Encoding::code);
    if (found == kEncodings.end()) reject("the array's dtype '", text, "' is not a float, an integer or bool");
    header.encoding = found;
    header.big_endian = text.starts_with('>');
  }

  std::vector<int64_t> tuple() {
    std::vector<int64_t> sizes;
    expect("(");
    while (!accept(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) damaged();
      if (sizes.size() == kMaxRank) reject("the array has more than ", kMaxRank, " axes");
      sizes.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote long integers so.
      accept(",");
    }
    return sizes;
  }

  std::string_view rest_;
};

// Where the element at a row-major index lies when the first axis varies fastest.
size_t column_major_index(size_t index, const std::vector<int64_t>& shape) {
  size_t position = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    position = position * shape[axis] + index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

void copy_elements(const Header& header, Bytes source, Array& array) {
  const size_t width = header.encoding->bytes();
  const bool unsigned_64 = header.encoding->code == "u8";
  if (!header.fortran_order && !header.big_endian && width == size_of(array.dtype) && !unsigned_64) {
    std::ranges::copy(source, array.data.begin());
    return;
  }
  for (size_t i = 0, count = array.elements(); i < count; ++i) {
    std::byte* element = array.data.data() + i * size_of(array.dtype);
    std::memcpy(element, &source[(header.fortran_order ? column_major_index(i, array.shape) : i) * width], width);
    if (header.big_endian) std::reverse(element, element + width);
    if (unsigned_64 && integer_at(array, i) < 0) {
      reject("the uint64 value ", static_cast<uint64_t>(integer_at(array, i)), " does not fit int64");
    }
  }
}

}  // namespace

bool looks_like_npy(Bytes file) { return as_text(file).starts_with(kMagic); }

Array parse_npy(Bytes file) {
  if (!looks_like_npy(file)) reject("it is not a .npy array");
  constexpr size_t kLengthOffset = kMagic.size() + 2;
  if (file.size() < kLengthOffset + sizeof(uint32_t)) reject("the .npy header is cut short");
  const int version = static_cast<int>(file[kMagic.size()]);
  if (version < 1 || version > 3) reject("the .npy format version ", version, " is unknown");

  const size_t length_bytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t length = 0;
  std::memcpy(&length, &file[kLengthOffset], length_bytes);
  const Bytes rest = file.subspan(kLengthOffset + length_bytes);
  if (length > rest.size()) reject("the .npy header is cut short");
  const Header header = HeaderParser(as_text(rest.first(length))).parse();

  const Bytes body = rest.subspan(length);
  const auto elements = checked_product(header.shape);
  if (!elements || static_cast<uint64_t>(*elements) > body.size() / header.encoding->bytes()) {
    reject("the array is cut short: ", body.size(), " bytes are too few for the shape ", header.shape);
  }
  Array array = make_array(header.encoding->dtype, header.shape);
  copy_elements(header, body.first(*elements * header.encoding->bytes()), array);
  if (array.dtype == DType::kBool) {
    for (std::byte& element : array.data) element = std::byte{element != std::byte{0}};
  }
  return array;
}

std::string npy_header(const Array& array) {
  const auto* encoding = std::ranges::find(kEncodings, array.dtype, &Encoding::dtype);
  if (encoding == kEncodings.end()) reject("NumPy has no dtype ", name_of(array.dtype));
  std::string text =
      cat("{'descr': '", encoding->bytes() == 1 ? '|' : '<', encoding->code, "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : array.shape) text += cat(size, ", ");
  text += "), }";

  // The elements start at a multiple of 64 bytes.
  constexpr size_t kPrefix = kMagic.size() + 4;
  text.resize(round_up<size_t>(kPrefix + text.size() + 1, 64) - kPrefix, ' ');
  text.back() = '\n';
  return cat(kMagic, '\1', '\0', static_cast<char>(text.size() & 0xFF), static_cast<char>(text.size() >> 8), text);
}

}  // namespace xg::formats
