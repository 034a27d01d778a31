#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"

namespace xg::formats {

// A dense, row-major tensor that owns its elements, with the name that it has in a file or a model.
struct Array {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  std::vector<std::byte> data;

  size_t elements() const { return data.size() / size_of(dtype); }
};

// Zeros. Throws if the shape is negative or too large.
Array make_array(DType dtype, std::vector<int64_t> shape);

double float_at(const Array& array, size_t index);
int64_t integer_at(const Array& array, size_t index);
void set_float(Array& array, size_t index, double value);
void set_integer(Array& array, size_t index, int64_t value);

// Converts between float dtypes, or between integer dtypes. Throws for any other pair, and for a value that does not
// fit.
Array convert(const Array& array, DType dtype);
void convert_elements(DType from, std::span<const std::byte> source, DType to, std::byte* destination);

}  // namespace xg::formats
