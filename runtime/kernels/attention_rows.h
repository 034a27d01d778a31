#pragma once

#include <array>
#include <cstdint>

#include "runtime/kernels/simd/float_loops.h"
#include "runtime/kernels/simd/map_loops.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {

inline constexpr int64_t kKeyBlock = 64;

// The keys or the values of an attention, as contiguous rows of float32 however they are stored.
class AttentionRows {
 public:
  struct Block {
    const float* data;
    int64_t stride;
  };

  // Where one head's rows lie.
  struct Head {
    const std::byte* data = nullptr;
    int64_t stride = 0;
    const float* scales = nullptr;
  };

  // `scales` is the input that int8 rows have. `readings` says how often each block is read, and `tiles` each head.
  void resize(const StepContext& context, size_t input, size_t scales, int64_t readings, int64_t tiles,
              ScratchPlan& plan);

  Head head(const StepContext& context, int64_t batch, int64_t group, size_t thread) const;
  // Up to kKeyBlock rows, which last until the thread's next block.
  Block block(const StepContext& context, const Head& head, int64_t first, int64_t count, size_t thread) const;
  void prefetch(const Head& head, int64_t first, int64_t count) const;

  // A NaN or an infinity shows through a mask that is added, and through a weight of 0. A cache is taken on trust,
  // since reading its unfilled slots would make each token cost as much as the last.
  bool is_harmless(const StepContext& context, const Head& head, size_t thread) const;

 private:
  const FloatLoops& loops_ = float_loops();
  size_t input_ = 0;
  size_t scales_ = 0;
  DType dtype_ = DType::kF32;
  int64_t size_ = 0;  // Of an element.
  int64_t keys_ = 0;
  int64_t width_ = 0;
  std::array<int64_t, 4> strides_{};
  bool packs_head_ = false;
  bool packs_block_ = false;
  MapLoop widen_ = nullptr;
  ScratchPlan::Array<std::byte> packed_;
  ScratchPlan::Array<float> wide_;
};

}  // namespace xg::runtime
