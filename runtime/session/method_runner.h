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
#include "runtime/model/model.h"
#include "runtime/session/growing_block.h"
#include "runtime/session/shared_state.h"
#include "runtime/session/sized_method.h"
#include "runtime/thread_pool.h"

namespace xg::runtime {

struct StepProfile {
  double start_seconds = 0;  // From the start of the call.
  double seconds = 0;
  double operations = 0;
  double bytes = 0;  // Of operands and weights.
  double weight_bytes = 0;
  std::string_view fast_path;
};

// Called after each step with its index and its operands.
using StepObserver = std::function<void(size_t step, const StepContext& context)>;

// What all that a session runs shares.
struct SessionParts {
  Model::Handle model;
  SharedState state;
  std::unique_ptr<ThreadPool> pool;
  std::function<Result<std::unique_ptr<Step>>(const Delegate& delegate)> make_delegate;
  std::atomic<bool> is_cancelled = false;
  int64_t most_elements = INT64_MAX;
};

// One method in one session: its inputs, its arena and its steps.
class MethodRunner {
 public:
  struct Outcome {
    Status status;
    bool changed_state = false;
  };

  // `index` is the method's in its model.
  MethodRunner(const Method& method, size_t index, const SessionParts& session);

  const Method& method() const { return method_; }
  Status make_steps();
  // Follows a reset of the state, which moves it.
  void locate_operands();

  Result<std::span<std::byte>> input_buffer(size_t index, std::span<const int64_t> shape);
  Status set_input(size_t index, DType dtype, std::span<const int64_t> shape, Bytes data);
  std::byte* input_address(size_t index) const { return input_addresses_[index]; }
  // For a body: an input that is read where it lies, and the values of the symbols that its caller gives.
  Status lend_input(size_t index, const TensorView& view);
  void set_caller_sizes(const Sizes& sizes);

  void discard_outputs() { has_outputs_ = false; }
  Outcome run(bool profiles, const StepObserver& observer);
  Result<TensorView> output(size_t index) const;

  std::span<const StepProfile> profile() const { return profile_; }
  size_t arena_bytes() const { return static_cast<size_t>(sized_.arena_bytes()); }
  uint64_t resize_count() const { return resize_count_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Location {
    std::byte* data = nullptr;
    const PagedTable* paged = nullptr;
  };

  Result<std::unique_ptr<Step>> make_step(uint32_t index);
  Status check_input_dtype(size_t index, DType dtype) const;
  void place_input(size_t index, std::span<const int64_t> shape, std::byte* address);
  Result<uint64_t> input_bytes(size_t index, std::span<const int64_t> shape) const;
  // `previous` receives the input's old memory if that is replaced.
  Result<std::byte*> shape_input(size_t index, std::span<const int64_t> shape, uint64_t bytes, Pages& previous);
  void skip_copy(size_t input, bool skips);
  Status resize();
  std::byte* address(uint32_t buffer) const;
  void locate_operands(uint32_t index);
  Status reserve_late_buffers(uint32_t index);
  Status run_dynamic_step(uint32_t index, bool is_observed);
  Status finish_late_outputs();
  Status run_step(uint32_t index);
  void record(uint32_t index, Clock::time_point call_start, Clock::time_point start);

  const Method& method_;
  size_t index_;
  const SessionParts& session_;
  SizedMethod sized_;
  Pages arena_;
  std::vector<GrowingBlock> blocks_;
  std::vector<Location> locations_;  // By buffer.

  std::vector<Pages> inputs_;
  std::vector<std::byte*> input_addresses_;
  std::vector<Pages> carried_;    // By input: the memory of the output that carries it, which outlasts the arena.
  std::vector<bool> is_skipped_;  // By step: it copies an input to the very output that was given as that input.
  std::vector<uint32_t> input_of_buffer_;
  std::vector<Sizes> shapes_;
  std::vector<bool> is_given_;
  Sizes caller_sizes_;

  uint64_t resize_count_ = 0;
  bool is_sized_ = false;
  bool has_moved_inputs_ = false;
  bool has_outputs_ = false;
  std::vector<StepProfile> profile_;
};

}  // namespace xg::runtime
