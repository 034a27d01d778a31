#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/dtype.h"
#include "base/os/mapped_file.h"

namespace xg::graph {

using Dims = std::vector<int64_t>;

// An immutable strided view of numbers: a weight in the mapped archive, or a result of the reference interpreter.
// Whoever makes one from a file checks that every element lies inside it. The data need not be aligned.
struct Tensor {
  DType dtype = DType::kF32;
  Dims sizes;
  Dims strides;                     // In elements; may be 0 or negative.
  const std::byte* data = nullptr;  // Element 0.
  std::shared_ptr<const void> owner;
  std::shared_ptr<const std::vector<Tensor>> results;  // Of a node that has several.

  // Dense tensors. Values are converted as by a cast, and their count must fit the sizes.
  static Tensor from_floats(DType dtype, Dims sizes, std::span<const double> values);
  static Tensor from_integers(DType dtype, Dims sizes, std::span<const int64_t> values);
  static Tensor from_bytes(DType dtype, Dims sizes, std::vector<std::byte> bytes);

  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t elements() const;
  bool is_dense() const;

  // Row-major, and this very tensor if it is dense already.
  Tensor dense() const;
  // Of a dense tensor.
  Bytes bytes() const;

  // Every element in row-major order, converted as by a cast.
  std::vector<double> floats() const;
  std::vector<int64_t> integers() const;
};

Dims dense_strides(const Dims& sizes);

}  // namespace xg::graph
