#pragma once

#include <cstddef>
#include <map>
#include <tuple>

#include "base/dtype.h"
#include "base/mapped_file.h"
#include "runtime/pages.h"

namespace xg::runtime {

// Writes F16 or BF16 numbers as F32.
void widen(Bytes narrow, DType dtype, std::byte* wide);

// The home of constants that are read at every run. Small ones are copied out of the file, because the system maps
// the pages around each one that is touched, and those hold weights whose packed form is already resident.
class ConstantStore {
 public:
  // `stored_as` is kF32 for bytes that are used as they are.
  Result<Bytes> keep(Bytes bytes, DType stored_as = DType::kF32);

 private:
  PagePool pool_;
  std::map<std::tuple<const std::byte*, size_t, DType>, Bytes> kept_;
};

}  // namespace xg::runtime
