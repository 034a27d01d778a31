#pragma once

// Kernels of our own that stand in for a layer where they beat XNNPACK on this CPU.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "base/os/mapped_file.h"
#include "runtime/step.h"

namespace xg::runtime {

// The bytes of a constant by its index in CheckedGraph::constants, widened unless the path says otherwise.
using ConstantLookup = std::function<Bytes(uint32_t index)>;

// Belongs to the model. Its packed weights are shared by all sessions, and may come from the disk cache.
class FastPath {
 public:
  virtual ~FastPath() = default;

  virtual size_t packed_size() const = 0;
  virtual bool reads_as_stored(uint32_t /*constant*/) const { return false; }
  // Fills `packed`, which is 64-byte aligned. Not called when the cache has the bytes.
  virtual void pack(const ConstantLookup& constants, std::byte* packed) const = 0;
  // The step gets the layers' one input and their outputs, and reads no constant other than through `packed`.
  virtual std::unique_ptr<Step> make_step(const std::byte* packed) const = 0;
};

}  // namespace xg::runtime
