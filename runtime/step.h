#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/status.h"
#include "runtime/tensor_view.h"

namespace xg::runtime {

class ThreadPool;

struct StepContext {
  std::span<const TensorView> inputs;
  std::span<const TensorView> outputs;
  std::span<const int64_t> sizes;  // The method's size table, evaluated.
  ThreadPool* pool = nullptr;      // May be null with one thread.
  size_t threads = 1;
  std::byte* scratch = nullptr;  // 64-byte aligned, with what resize() asked for. Other steps overwrite it.
};

// One step of one session: a delegate, a kernel, or a fast path that stands in for a delegate.
class Step {
 public:
  virtual ~Step() = default;

  // Called before the first run and whenever input sizes change, with no data or scratch yet. It checks that the
  // operands' counts, dtypes and shapes make sense, since they come from a file, and returns the scratch bytes wanted.
  virtual Result<size_t> resize(const StepContext& context) = 0;

  // Allocates nothing. Addresses may differ from one run to the next. Not called if it has outputs and all are empty.
  virtual Status run(const StepContext& context) = 0;

  // Whether, at the current sizes, its one output may lie where an input of the same layout does.
  virtual bool can_work_in_place() const { return false; }

  // For the profile: arithmetic operations in one run at the current sizes (a multiply-add is two), or 0 for a step
  // that mostly moves memory; the bytes of packed weights that it reads; and the name of a fast path.
  virtual double operations() const { return 0; }
  virtual size_t weight_bytes() const { return 0; }
  virtual std::string_view fast_path() const { return {}; }
  // And at most how many elements of an operand the last run touched. The outputs count on from the inputs.
  virtual int64_t most_touched(const StepContext& /*context*/, size_t /*operand*/) const { return INT64_MAX; }
};

}  // namespace xg::runtime
