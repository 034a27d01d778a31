#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/model/model.h"
#include "runtime/session/method_runner.h"
#include "runtime/thread_pool.h"

struct xnn_workspace;

namespace xg::runtime {

struct SessionOptions {
  size_t threads = 0;  // 0: one for each performance core that the process may use.
  uint64_t seed = 0;
  int64_t most_elements = INT64_MAX;  // Of an operand. For fuzzers, to which a long run shows nothing.
};

// One user of a model, with its own memory, threads, and the state that the methods share. One thread at a time may
// call it.
class Session {
 public:
  // Returns with every weight packed, ready to run.
  static Result<std::unique_ptr<Session>> create(Model::Handle model, const SessionOptions& options = {});

  const Model& model() const { return *parts_.model; }
  size_t threads() const { return parts_.pool->threads(); }

  // Chooses the method that the functions below are about; at first it is method 0. Each method keeps its own inputs
  // and outputs.
  Status select(size_t method);
  size_t selected() const { return static_cast<size_t>(selected_ - runners_.data()); }
  const Method& method() const { return model().methods()[selected()]; }

  // Gives an input its shape and returns its dense buffer, for the caller to fill. The buffer and its contents last
  // until this input is next given another shape.
  Result<std::span<std::byte>> input_buffer(size_t index, std::span<const int64_t> shape) {
    return selected_->input_buffer(index, shape);
  }
  // input_buffer(), a check of the dtype and the byte count, and a copy.
  Status set_input(size_t index, DType dtype, std::span<const int64_t> shape, Bytes data) {
    return selected_->set_input(index, dtype, shape, data);
  }

  Status run();
  // From any thread: stops the run in progress, if there is one, before its next step.
  void cancel() { parts_.is_cancelled.store(true, std::memory_order_relaxed); }

  // Dense, and valid until the method's next run.
  Result<TensorView> output(size_t index) const { return selected_->output(index); }

  // Returns the state to what it was when the session was made.
  Status reset();
  // Returns the size, and has written it whole if `destination` is that large.
  Result<size_t> save_state(std::span<std::byte> destination) const;
  // After a failure the state is as it was.
  Status restore_state(Bytes saved);

  // While on, each run records one entry for each step.
  void set_profiling(bool on) { profiles_ = on; }
  std::span<const StepProfile> profile() const { return selected_->profile(); }
  // For verify.
  void set_observer(StepObserver observer) { observer_ = std::move(observer); }

  // The arena and the XNNPACK-independent scratch at the current sizes, and how often the steps have been resized.
  size_t arena_bytes() const { return selected_->arena_bytes(); }
  uint64_t resize_count() const { return selected_->resize_count(); }

 private:
  Session(Model::Handle model, uint64_t seed) : parts_{std::move(model)}, seed_(seed) {}

  Status start_threads(size_t threads);
  Status check_state_is_whole() const;
  void follow_state();

  SessionParts parts_;
  uint64_t seed_;
  const PackedWeights* weights_ = nullptr;
  std::shared_ptr<xnn_workspace> workspace_;
  std::vector<MethodRunner> runners_;
  MethodRunner* selected_ = nullptr;
  bool has_steps_ = false;
  bool needs_reset_ = false;
  bool profiles_ = false;
  StepObserver observer_;
};

}  // namespace xg::runtime
