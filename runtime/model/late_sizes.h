#pragma once

// A size is late if it depends on a symbol that a Measure step binds. So are the buffers, guards and steps that have
// one.

#include <cstdint>
#include <vector>

#include "base/status.h"

namespace xg::fb {
struct Method;
}

namespace xg::runtime {

class LateSizes {
 public:
  struct OfStep {
    std::vector<uint32_t> read;  // The late sizes that the step depends on.
    // What becomes known after a Measure step.
    std::vector<uint32_t> sizes;
    std::vector<uint32_t> guards;
  };

  // Fails if anything needs a size before it is known.
  static Result<LateSizes> find(const fb::Method& method);

  bool empty() const { return steps_.empty(); }
  bool is_late(uint32_t size) const { return !empty() && known_at_[size] > 0; }
  bool is_late_step(uint32_t step) const { return !empty() && !steps_[step].read.empty(); }
  const OfStep& of_step(uint32_t step) const { return steps_[step]; }

 private:
  Status list_reads(const fb::Method& method, uint32_t index);

  std::vector<uint32_t> known_at_;  // By size: the first step that may use it.
  std::vector<OfStep> steps_;
};

}  // namespace xg::runtime
