#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "base/status.h"

namespace xg {

// Reads a C options struct that begins with its size, and may come from an older or a newer header. Fields that the
// caller lacks are zero. Fields that we lack must be zero, since we would ignore them.
template <typename Options>
Result<Options> read_options(const Options* given) {
  constexpr size_t kLargest = 4096;
  Options options{};
  if (given == nullptr) return options;
  const size_t size = given->struct_size;
  if (size < sizeof size || size > kLargest) {
    return failure(Code::kInvalidArgument, "the options' struct_size is ", size, ": start from their _INIT macro");
  }
  const auto* bytes = reinterpret_cast<const char*>(given);
  const size_t known = std::min(size, sizeof options);
  if (std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; })) {
    return failure(Code::kUnsupported, "an option is set that version " XG_VERSION " does not know");
  }
  std::memcpy(&options, given, known);
  return options;
}

}  // namespace xg
