#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/os/pages.h"

namespace xg::runtime {

// A large constant of which calls look up a few rows, such as an embedding. Each page is copied from the file when it
// is first needed, and only if it is still what it was at loading. Any number of threads may use it.
class PagedTable {
 public:
  static Result<std::unique_ptr<PagedTable>> create(const MappedFile& file, Bytes source);
  PagedTable(const MappedFile& file, Bytes source) : file_(file), source_(source) {}

  Bytes bytes() const { return {memory_.data(), source_.size()}; }
  Bytes checksums() const { return std::as_bytes(std::span(checksums_)); }

  // Makes a part of bytes() readable.
  Status fetch(const std::byte* start, size_t size) const;

 private:
  const MappedFile& file_;
  Bytes source_;
  Pages memory_;
  std::vector<uint64_t> checksums_;
  mutable std::vector<std::atomic<bool>> is_present_;
  mutable std::mutex fetching_;
};

}  // namespace xg::runtime
