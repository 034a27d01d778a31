#pragma once

#include <cstddef>
#include <map>
#include <tuple>

#include "base/dtype.h"
#include "base/os/mapped_file.h"
#include "base/os/pages.h"
#include "runtime/paged_table.h"

namespace xg::runtime {

// A constant as code that reads numbers needs it: aligned, which in an APK it may not be, and widened unless
// `stored_as` is kF32. If that takes a copy, `copy` holds it.
Result<Bytes> make_readable(Bytes bytes, DType stored_as, Pages& copy);

// The home of all that a model reads as it is, after it has loaded. What lies in its file is copied out.
class ConstantStore {
 public:
  explicit ConstantStore(const MappedFile& file) : file_(file) {}

  // Bytes in the caller's memory stay there if they are aligned. `stored_as` is kF32 for those that are not widened.
  Result<Bytes> keep(Bytes bytes, size_t alignment, DType stored_as = DType::kF32);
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
