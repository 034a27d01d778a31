#pragma once

#include <xnngraph/xnngraph.h>

#include <span>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/os/pages.h"

namespace xg::runtime {

// The two parts of a .xnng file.
struct WrappedPayload {
  Pages data;
  size_t data_size = 0;
  std::vector<std::byte> program;
};

// A program of one step that runs an XNNGraph payload. Its inputs may have any shapes that the graph can take.
Result<WrappedPayload> wrap_payload(Bytes payload, std::span<const xnng_named_constant> constants);

}  // namespace xg::runtime
