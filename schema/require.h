#pragma once

// Checks of what a file says. Each gives a failure with its message unless the condition holds.

#include "base/status.h"

namespace xg {

// The file is damaged.
template <typename... Pieces>
Status invalid_unless(bool condition, const Pieces&... pieces) {
  if (condition) [[likely]]
    return {};
  return failure(Code::kInvalidModel, pieces...);
}

// The file is sound, but cannot be run.
template <typename... Pieces>
Status unsupported_unless(bool condition, const Pieces&... pieces) {
  if (condition) [[likely]]
    return {};
  return failure(Code::kUnsupported, pieces...);
}

// The length of a FlatBuffers vector that may be absent.
template <typename Vector>
uint32_t length(const Vector* vector) {
  return vector == nullptr ? 0 : vector->size();
}

}  // namespace xg
