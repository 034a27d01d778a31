#pragma once

#include <cstddef>
#include <map>
#include <tuple>

#include "base/dtype.h"
#include "base/os/mapped_file.h"
#include "base/os/pages.h"
#include "runtime/paged_table.h"

namespace xg::runtime {

// Writes F16 or BF16 numbers as F32.
void widen(Bytes narrow, DType dtype, std::byte* wide);

// The home of all that a model reads as it is, after it has loaded. What lies in its file is copied out.
class ConstantStore {
 public:
  explicit ConstantStore(const MappedFile& file) : file_(file) {}

  // `stored_as` is kF32 for bytes that are used as they are.
  Result<Bytes> keep(Bytes bytes, DType stored_as = DType::kF32);
  // For a constant that only gathers read. Null if it is better kept whole.
  Result<const PagedTable*> page(Bytes bytes);

  // Of all that is kept, in the order in which it came.
  uint64_t checksum() const;

 private:
  const MappedFile& file_;
  PagePool pool_;
  std::map<std::tuple<const std::byte*, size_t, DType>, size_t> places_;
  std::vector<Bytes> kept_;
  std::map<std::pair<const std::byte*, size_t>, std::unique_ptr<PagedTable>> tables_;
};

}  // namespace xg::runtime
