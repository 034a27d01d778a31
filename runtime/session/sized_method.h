#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/model/method.h"
#include "runtime/model/size_table.h"
#include "runtime/step.h"

namespace xg::fb {
struct Step;
}

namespace xg::runtime {

// A method's steps, and where its buffers lie in an arena, for given input shapes. It holds no tensor's memory.
//
// Late steps are sized one by one as a call reaches them, and only if their sizes have changed. Late buffers lie
// outside the arena, each at the start of a block that it shares with others of other lifetimes.
class SizedMethod {
 public:
  // Of an operand.
  struct Place {
    uint32_t buffer;
    uint32_t offset;  // A size.
  };

  struct Slot {
    std::unique_ptr<Step> step;
    StepContext context;
    std::span<TensorView> views;  // The context's inputs and outputs.
    std::span<const Place> places;
    uint64_t scratch_bytes = 0;
    uint64_t scratch_offset = 0;
    bool writes_state = false;
    bool is_idle = false;    // All its outputs are empty.
    bool is_vacant = false;  // It was passed over in this call.
    bool is_late = false;
    bool measures = false;
  };

  using StepMaker = std::function<Result<std::unique_ptr<Step>>(uint32_t index)>;
  static constexpr uint32_t kScratchBlock = 0;  // Of every late step.

  explicit SizedMethod(const Method& method, int64_t most_elements = INT64_MAX);

  // Replaces any steps that it has. `pool` may be null.
  Status make_steps(const StepMaker& make_step, ThreadPool* pool);
  // The shapes have passed check_input_shape().
  Status resize(std::span<const Sizes> shapes, std::span<const int64_t> given = {});
  Status measure(uint32_t step, const int64_t* values, int64_t stride) { return table_.measure(step, values, stride); }
  Status resize_late_step(uint32_t index);
  // Whether a late step can be passed over unsized, as most of a mixture's experts are.
  bool is_vacant(uint32_t index) const {
    const std::vector<uint32_t>& extent = late_steps_[index].extent;
    return std::any_of(extent.begin(), extent.end(), [&](uint32_t size) { return sizes()[size] == 0; });
  }
  // The late buffers that a step is the first to name, or for one past the last step, the outputs that none does.
  std::span<const uint32_t> late_births(uint32_t step) const { return late_steps_[step].births; }
  Result<uint64_t> measure_late_buffer(uint32_t buffer);
  size_t block_count() const { return block_count_; }

  std::span<Slot> slots() { return slots_; }
  const Sizes& sizes() const { return table_.sizes(); }
  uint64_t arena_bytes() const { return arena_bytes_; }
  uint64_t buffer_bytes(size_t buffer) const { return buffer_bytes_[buffer]; }
  // Of a scratch buffer, or an output that carries no input. For a late one it is the block.
  uint64_t arena_offset(size_t buffer) const { return offsets_[buffer]; }

 private:
  struct Event {
    uint32_t step;
    uint32_t buffer;
  };

  struct LateStep {
    std::vector<uint32_t> births;
    std::vector<uint32_t> extent;  // Sizes of which any, if zero, leaves it nothing to do.
    Sizes sized_for;               // Its late sizes then, or nothing.
  };

  void assign_blocks();
  Status resize_step(uint32_t index);
  std::optional<uint32_t> find_place_to_reuse(uint32_t step, std::span<const Event> dying) const;
  Status plan_arena();

  const Method& method_;
  int64_t most_elements_;
  std::vector<Event> births_;  // Both in the order of the steps.
  std::vector<Event> deaths_;
  std::vector<TensorView> views_;
  std::vector<Place> places_;
  std::vector<Slot> slots_;
  std::vector<LateStep> late_steps_;
  size_t block_count_ = 0;
  SizeTable table_;
  std::vector<uint64_t> buffer_bytes_;
  std::vector<uint64_t> offsets_;
  uint64_t arena_bytes_ = 0;
};

}  // namespace xg::runtime
