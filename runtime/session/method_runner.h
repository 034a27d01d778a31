#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/os/pages.h"
#include "runtime/session/shared_state.h"
#include "runtime/session/sized_method.h"

namespace xg::runtime {

struct StepProfile {
  double start_seconds = 0;  // From the start of the call.
  double seconds = 0;
  double operations = 0;
  double bytes = 0;  // Of operands and weights.
  std::string_view fast_path;
};

// Called after each step with its index and its operands.
using StepObserver = std::function<void(size_t step, const StepContext& context)>;

// One method in one session: its inputs, its arena and its steps.
class MethodRunner {
 public:
  struct Outcome {
    Status status;
    bool changed_state = false;
  };

  // `index` is the method's in its model.
  MethodRunner(const Method& method, size_t index, const SharedState& state);

  Status make_steps(const SizedMethod::DelegateMaker& make_delegate, ThreadPool& pool);
  // Follows a reset of the state, which moves it.
  void locate_operands();

  Result<std::span<std::byte>> input_buffer(size_t index, std::span<const int64_t> shape);
  Status set_input(size_t index, DType dtype, std::span<const int64_t> shape, Bytes data);
  void discard_outputs() { has_outputs_ = false; }
  Outcome run(bool profiles, const StepObserver& observer, const std::atomic<bool>& is_cancelled);
  Result<TensorView> output(size_t index) const;

  std::span<const StepProfile> profile() const { return profile_; }
  size_t arena_bytes() const { return static_cast<size_t>(sized_.arena_bytes()); }
  uint64_t resize_count() const { return resize_count_; }

 private:
  using Clock = std::chrono::steady_clock;

  Result<uint64_t> input_bytes(size_t index, std::span<const int64_t> shape) const;
  // `previous` receives the input's old memory if that is replaced.
  Result<std::byte*> shape_input(size_t index, std::span<const int64_t> shape, uint64_t bytes, Pages& previous);
  void skip_copy(size_t input, bool skips);
  Status resize();
  std::byte* address(uint32_t buffer) const;
  Status run_step(uint32_t index);
  Status run_timed(uint32_t index, Clock::time_point call_start);

  const Method& method_;
  size_t index_;
  const SharedState& state_;
  SizedMethod sized_;
  Pages arena_;

  std::vector<Pages> inputs_;
  std::vector<Pages> carried_;    // By input: the memory of the output that carries it, which outlasts the arena.
  std::vector<bool> is_skipped_;  // By step: it copies an input to the very output that was given as that input.
  std::vector<uint32_t> input_of_buffer_;
  std::vector<Sizes> shapes_;
  std::vector<bool> is_given_;

  uint64_t resize_count_ = 0;
  bool is_sized_ = false;
  bool has_outputs_ = false;
  std::vector<StepProfile> profile_;
};

}  // namespace xg::runtime
