#pragma once

// What the functions of the C API share.

#include <xnngraph/tasks.h>

#include <span>
#include <string_view>

#include "base/error.h"

namespace xg::tasks {

void set_last_error(std::string_view message);

// Clears the results, runs `work` unless a pointer is null, and turns what it throws into a status and a message.
template <typename Work, typename... Results>
xnng_status guarded(const char* function, const void* handle, const Work& work, Results*... results) {
  ((results != nullptr ? void(*results = {}) : void()), ...);
  const Result<bool> outcome = catching([&] {
    if (handle == nullptr || ((results == nullptr) || ...)) {
      fail(Code::kInvalidArgument, function, " was given a null pointer");
    }
    work();
    return true;
  });
  if (!outcome.ok()) set_last_error(outcome.status().message());
  return static_cast<xnng_status>(outcome.status().code());
}

template <typename T>
std::span<const T> array_at(const T* start, size_t count) {
  if (start == nullptr && count > 0) fail(Code::kInvalidArgument, "a pointer is null, but its size is not 0");
  return {start, count};
}

inline std::string_view text_at(const void* start, size_t bytes) {
  return {array_at(static_cast<const char*>(start), bytes).data(), bytes};
}

}  // namespace xg::tasks
