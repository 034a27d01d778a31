#pragma once

// The runtime's public C API, with failures thrown.

#include <xnngraph/xnngraph.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace xg::tasks {

inline void check(xnng_status status) {
  if (status != XNNG_OK) fail(static_cast<Code>(status), xnng_last_error());
}

inline std::optional<std::string> read_blob(const xnng_model* model, const char* name) {
  for (size_t index = 0; xnng_model_blob_name(model, index) != nullptr; ++index) {
    if (std::string_view(xnng_model_blob_name(model, index)) != name) continue;
    size_t size = 0;
    check(xnng_model_read_blob(model, name, nullptr, 0, &size));
    std::string bytes(size, '\0');
    check(xnng_model_read_blob(model, name, bytes.data(), size, &size));
    return bytes;
  }
  return std::nullopt;
}

}  // namespace xg::tasks
