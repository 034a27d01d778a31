#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/model/method.h"
#include "runtime/model/size_table.h"
#include "runtime/step.h"

namespace xg::runtime {

// A method's steps, and where its buffers lie in an arena, for given input shapes. It holds no tensor's memory.
class SizedMethod {
 public:
  struct Slot {
    std::unique_ptr<Step> step;
    StepContext context;
    std::span<TensorView> views;  // The context's inputs and outputs.
    uint64_t scratch_bytes = 0;
    uint64_t scratch_offset = 0;
    bool writes_state = false;
    bool is_idle = false;  // All its outputs are empty.
  };

  using DelegateMaker = std::function<Result<std::unique_ptr<Step>>(const Delegate& delegate)>;

  explicit SizedMethod(const Method& method);

  // Replaces any steps that it has. `pool` may be null.
  Status make_steps(const DelegateMaker& make_delegate, ThreadPool* pool);
  // The shapes have passed check_input_shape().
  Status resize(std::span<const Sizes> shapes);

  std::span<Slot> slots() { return slots_; }
  const Sizes& sizes() const { return sizes_; }
  uint64_t arena_bytes() const { return arena_bytes_; }
  uint64_t buffer_bytes(size_t buffer) const { return buffer_bytes_[buffer]; }
  // Of a scratch buffer, or an output that carries no input.
  uint64_t arena_offset(size_t buffer) const { return offsets_[buffer]; }

 private:
  struct Event {
    uint32_t step;
    uint32_t buffer;
  };

  Status resize_step(uint32_t index);
  Status plan_arena();

  const Method& method_;
  std::vector<Event> births_;  // Both in the order of the steps.
  std::vector<Event> deaths_;
  std::vector<TensorView> views_;
  std::vector<Slot> slots_;
  Sizes sizes_;
  std::vector<uint64_t> buffer_bytes_;
  std::vector<uint64_t> offsets_;
  uint64_t arena_bytes_ = 0;
};

}  // namespace xg::runtime
