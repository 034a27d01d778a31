#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/loaded_model.h"
#include "runtime/pages.h"

namespace xg::runtime {

// Where one session's buffers are: its arena, its state, its inputs and the model's constants.
class SessionMemory {
 public:
  explicit SessionMemory(const LoadedModel& model);

  // Gives the state its first contents. Zeros cost nothing until they are written.
  Status reset_state();

  // Makes room in an input. `previous` receives its old memory if that is replaced.
  Result<std::byte*> reserve_input(size_t index, uint64_t bytes, Pages& previous);

  // Lays out the arena by liveness, for buffers and steps' scratch of these sizes.
  Status plan(std::span<const uint64_t> buffer_bytes, std::span<const uint64_t> scratch_bytes);

  // Tell AddressSanitizer, if it is there, that only this step's buffers and scratch may be touched, and then that
  // everything may. To it the arena is one block, so it would not see a step run into a neighbour.
  void fence(uint32_t step, std::span<const uint64_t> buffer_bytes, uint64_t scratch_bytes) const;
  void remove_fence() const;

  std::byte* buffer(size_t index) const { return addresses_[index]; }
  std::byte* scratch(size_t step) const { return arena_.data() + scratch_offsets_[step]; }
  size_t arena_bytes() const { return arena_bytes_; }

 private:
  struct Event {
    uint32_t step;
    uint32_t buffer;
  };

  const LoadedModel& model_;
  std::vector<Event> births_;  // Both in the order of the steps.
  std::vector<Event> deaths_;
  std::vector<std::byte*> addresses_;
  std::vector<uint64_t> offsets_;
  std::vector<uint64_t> scratch_offsets_;
  Pages arena_;
  size_t arena_bytes_ = 0;
  Pages state_;
  std::vector<Pages> inputs_;
};

}  // namespace xg::runtime
