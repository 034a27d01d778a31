#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "base/status.h"
#include "runtime/model.h"
#include "runtime/step.h"

namespace xg::runtime {

struct SessionOptions {
  size_t threads = 0;  // 0: one for each performance core that the process may use.
};

struct StepProfile {
  double start_seconds = 0;  // From the start of the call.
  double seconds = 0;
  double operations = 0;
  double bytes = 0;  // Of operands and weights.
  std::string_view fast_path;
};

// One user of a model, with its own memory, state and threads. One thread at a time may call it.
class Session {
 public:
  // Returns with every weight packed, ready to run.
  static Result<std::unique_ptr<Session>> create(Model::Handle model, const SessionOptions& options = {});

  virtual ~Session() = default;

  virtual const Model& model() const = 0;
  virtual size_t threads() const = 0;

  // Gives an input its shape and returns its dense buffer, for the caller to fill. The buffer and its contents last
  // until this input is next given another shape.
  virtual Result<std::span<std::byte>> input_buffer(size_t index, std::span<const int64_t> shape) = 0;
  // input_buffer(), a check of the dtype and the byte count, and a copy.
  virtual Status set_input(size_t index, DType dtype, std::span<const int64_t> shape, Bytes data) = 0;

  virtual Status run() = 0;

  // Dense, and valid until the next run.
  virtual Result<TensorView> output(size_t index) const = 0;

  // Returns the state to what it was when the session was made.
  virtual Status reset() = 0;

  // While on, each run records one entry for each step.
  virtual void set_profiling(bool on) = 0;
  virtual std::span<const StepProfile> profile() const = 0;

  // For verify: called after each step with its index and its operands.
  using Observer = std::function<void(size_t step, const StepContext& context)>;
  virtual void set_observer(Observer observer) = 0;

  // The arena and the XNNPACK-independent scratch at the current sizes, and how often the steps have been resized.
  virtual size_t arena_bytes() const = 0;
  virtual uint64_t resize_count() const = 0;
};

}  // namespace xg::runtime
