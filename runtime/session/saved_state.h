#pragma once

// A session's state as bytes. Zeros are left out, so a cache costs only what it holds.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/os/mapped_file.h"
#include "base/status.h"

namespace xg::runtime {

using StateBuffers = std::span<const std::span<std::byte>>;
using ModelIdentity = std::array<uint64_t, 2>;

// Returns the size, and has written it whole if `destination` is that large.
size_t save_state(StateBuffers buffers, const ModelIdentity& model, std::span<std::byte> destination);

Status check_saved_state(Bytes saved, StateBuffers buffers, const ModelIdentity& model);

// `saved` has been checked, and the buffers hold zeros.
void restore_state(Bytes saved, StateBuffers buffers);

}  // namespace xg::runtime
